//! Tests of the recorder over in-process pipes, and of the embedded core. Each test acts as both the client and the server.

mod calls;
mod definitions;
mod detection;
mod embedded;
mod evidence;
mod fields;
mod harness;
mod invocation;
mod plain_runs;
mod reads;
mod refusals;
mod sessions;
mod streams;
mod tasks;
