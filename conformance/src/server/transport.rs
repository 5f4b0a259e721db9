//! The transport of a client: the stdin and stdout of a child process, or Streamable HTTP.

use std::time::Duration;

use super::http::endpoint::Endpoint;
use super::http::exchange::ExchangeFailure;
use super::http::transport::HttpTransport;
use crate::child::{Child, ChildError};

pub enum Transport<'a> {
    Stdio(Child),
    Http(Box<HttpTransport<'a>>),
}

/// Why no reply was received. Each message is a predicate whose subject is the server.
#[derive(Debug, thiserror::Error)]
pub enum TransportError {
    #[error("gave no reply in {0:?}")]
    Timeout(Duration),
    #[error(transparent)]
    Child(#[from] ChildError),
    #[error(transparent)]
    Http(#[from] ExchangeFailure),
}

impl<'a> Transport<'a> {
    pub fn get_endpoint(&self) -> Option<&'a Endpoint> {
        match self {
            Self::Stdio(_) => None,
            Self::Http(http) => Some(http.endpoint),
        }
    }

    pub fn into_child(self) -> Option<Child> {
        match self {
            Self::Stdio(child) => Some(child),
            Self::Http(_) => None,
        }
    }
}
