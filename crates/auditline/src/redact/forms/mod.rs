//! One module for each syntax in which text holds a secret.

pub(super) mod assignments;
pub(super) mod calls;
pub(super) mod commands;
pub(super) mod headers;
pub(super) mod kubernetes;
pub(super) mod markup;
pub(super) mod pem;
pub(super) mod sql;
pub(super) mod tables;
pub(super) mod tokens;
pub(super) mod urls;
