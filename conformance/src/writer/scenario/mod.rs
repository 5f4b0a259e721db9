//! A scenario describes calls by their facts, and a model of the format renders it as a case. Random generation and
//! replay both produce scenarios.

pub mod events;
pub mod model;
pub mod value;
