//! Buffers with a limit on each, and on their total size.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use bytes::Bytes;

/// This much of each buffer is not counted in the total, so that large messages cannot exclude small ones.
const UNCOUNTED_BYTES: usize = 64 << 10;

/// The limits of a set of buffers. Clones share the total.
#[derive(Clone, Debug)]
pub struct BufferLimits {
    max_bytes: usize,
    available_bytes: Arc<AtomicUsize>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum BufferError {
    #[error("the body exceeds the limit of {0} bytes")]
    TooLong(usize),
    #[error("the limit on the total size of buffered bodies is reached")]
    TotalExceeded,
}

/// It counts toward the total until it is dropped, also after [`into_bytes`](Self::into_bytes).
#[derive(Debug)]
pub struct LimitedBuffer {
    bytes: Vec<u8>,
    limits: BufferLimits,
}

impl BufferLimits {
    pub fn new(max_bytes: usize, max_total_bytes: usize) -> Self {
        Self { max_bytes, available_bytes: Arc::new(AtomicUsize::new(max_total_bytes)) }
    }

    pub fn create_buffer(&self) -> LimitedBuffer {
        LimitedBuffer { bytes: Vec::new(), limits: self.clone() }
    }

    /// Fails if a buffer cannot have `length` bytes.
    pub fn check_length(&self, length: u64) -> Result<(), BufferError> {
        if length > self.max_bytes as u64 { Err(BufferError::TooLong(self.max_bytes)) } else { Ok(()) }
    }
}

impl LimitedBuffer {
    /// Appends all of `bytes`, or none.
    pub fn push(&mut self, bytes: &[u8]) -> Result<(), BufferError> {
        let length = self.bytes.len() + bytes.len();
        self.limits.check_length(length as u64)?;
        let added = length.saturating_sub(UNCOUNTED_BYTES).min(bytes.len());
        let reserve = |available: usize| available.checked_sub(added);
        let reserved = self.limits.available_bytes.fetch_update(Ordering::Relaxed, Ordering::Relaxed, reserve);
        reserved.map(|_| self.bytes.extend_from_slice(bytes)).map_err(|_| BufferError::TotalExceeded)
    }

    pub fn into_bytes(self) -> Bytes {
        Bytes::from_owner(self)
    }
}

impl AsRef<[u8]> for LimitedBuffer {
    fn as_ref(&self) -> &[u8] {
        &self.bytes
    }
}

impl Drop for LimitedBuffer {
    fn drop(&mut self) {
        self.limits.available_bytes.fetch_add(self.bytes.len().saturating_sub(UNCOUNTED_BYTES), Ordering::Relaxed);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn total_is_released_when_the_bytes_are_dropped() {
        let limits = BufferLimits::new(UNCOUNTED_BYTES + 10, 15);
        let (mut first, mut second) = (limits.create_buffer(), limits.create_buffer());
        first.push(&vec![0; UNCOUNTED_BYTES + 10]).unwrap();
        assert_eq!(first.push(b"x"), Err(BufferError::TooLong(UNCOUNTED_BYTES + 10)));
        let bytes = first.into_bytes();
        second.push(&vec![0; UNCOUNTED_BYTES + 5]).unwrap();
        assert_eq!(second.push(b"x"), Err(BufferError::TotalExceeded));
        drop(bytes);
        assert_eq!(second.push(b"12345"), Ok(()));
    }
}
