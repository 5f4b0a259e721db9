//! `check`, on a small valid tree that each test changes, and on real trees.

mod copies;
mod damage;
mod examples;
mod inputs;
mod limits;
mod live;
mod real;
mod rotation;
mod sample;
mod user_schemas;
