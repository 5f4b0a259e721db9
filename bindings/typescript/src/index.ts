export { type JsonNumber, RawNumber } from "./number.js";
export { stringify } from "./json.js";
export { type Entry, type Kind, type Problem, type Reason, type Records, read } from "./read.js";
export type * from "./generated/checkpoint.js";
export type * from "./generated/security-event.js";
export type * from "./generated/snapshot.js";
export type * from "./generated/span.js";
export type * from "./generated/tool-event.js";
