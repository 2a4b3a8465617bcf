//! Reads a raw body under limits of size, time and memory.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use actix_web::web::Payload;
use bytes::Bytes;
use futures_util::StreamExt;
use memmap2::MmapMut;

use crate::refusal::Refusal;

/// Bodies up to this size may also use a reserve, so that large ones cannot crowd ordinary events out.
const SMALL_BODY: usize = 64 * 1024;
/// A body that can grow beyond this gets pages of its own, as soon as it is no longer small.
const HEAP_BODY: usize = 256 * 1024;

pub(crate) struct Buffers {
    /// The count is kept across reloads, because the bodies in memory are.
    held: Arc<AtomicUsize>,
    limit: usize,
    timeout: Duration,
}

/// Bytes counted against the limit until it is dropped.
pub(crate) struct Share {
    held: Arc<AtomicUsize>,
    bytes: usize,
}

impl Buffers {
    pub fn new(limit: usize, timeout: Duration, previous: Option<&Self>) -> Self {
        Self {
            held: previous.map(|old| old.held.clone()).unwrap_or_default(),
            limit,
            timeout,
        }
    }

    pub fn limit(&self) -> usize {
        self.limit
    }

    /// Only bytes that have arrived are counted: announcing a length takes nothing from other senders.
    pub async fn read(
        &self,
        payload: &mut Payload,
        announced: Option<usize>,
        max_body: usize,
    ) -> Result<(Bytes, Share), Refusal> {
        if announced.is_some_and(|length| length > max_body) {
            return Err(Refusal::TooLarge(max_body));
        }
        let mut share = Share {
            held: self.held.clone(),
            bytes: 0,
        };
        let read = async {
            let mut body = Body::Heap(Vec::with_capacity(
                announced.unwrap_or_default().min(SMALL_BODY),
            ));
            while let Some(chunk) = payload.next().await {
                let chunk = chunk.map_err(|_| Refusal::Broken)?;
                let length = share.bytes + chunk.len();
                if length > max_body {
                    return Err(Refusal::TooLarge(max_body));
                }
                self.admit(&mut share, length)?;
                body.push(&chunk, announced.unwrap_or(max_body))?;
            }
            Ok(body)
        };
        let body = tokio::time::timeout(self.timeout, read)
            .await
            .map_err(|_| Refusal::TooSlow)??;
        Ok((body.into_bytes(), share))
    }

    fn admit(&self, share: &mut Share, bytes: usize) -> Result<(), Refusal> {
        let total = share.resize(bytes);
        let fits = if bytes <= SMALL_BODY {
            total <= self.limit + self.limit / 8
        } else {
            // A large body costs more than is counted: its connection's buffers, and copies on the way to the broker.
            total <= self.limit && total - bytes <= self.limit / 2
        };
        fits.then_some(()).ok_or(Refusal::Overloaded)
    }
}

/// A body as far as it has arrived.
enum Body {
    Heap(Vec<u8>),
    /// Mapped pages for the whole body, which take memory only once filled and are freed at once. A growing `Vec` leaves
    /// its earlier copies with the allocator, which in a flood nearly doubles what is held.
    Mapped {
        pages: MmapMut,
        length: usize,
    },
}

impl Body {
    /// `most` is the length that the whole body can have.
    fn push(&mut self, chunk: &[u8], most: usize) -> Result<(), Refusal> {
        match self {
            Self::Heap(bytes) if most <= HEAP_BODY || bytes.len() + chunk.len() <= SMALL_BODY => {
                bytes.extend_from_slice(chunk);
            }
            Self::Heap(bytes) => {
                let pages = MmapMut::map_anon(most).map_err(|_| Refusal::Overloaded)?;
                let mut mapped = Self::Mapped { pages, length: 0 };
                mapped.push(bytes, most)?;
                mapped.push(chunk, most)?;
                *self = mapped;
            }
            Self::Mapped { pages, length } => {
                let room = pages.get_mut(*length..*length + chunk.len());
                room.ok_or(Refusal::Broken)?.copy_from_slice(chunk);
                *length += chunk.len();
            }
        }
        Ok(())
    }

    fn into_bytes(self) -> Bytes {
        match self {
            Self::Heap(bytes) => bytes.into(),
            Self::Mapped { pages, length } => Bytes::from_owner(pages).slice(..length),
        }
    }
}

impl Share {
    pub fn bytes(&self) -> usize {
        self.bytes
    }

    /// Gives the new total of all shares.
    pub fn resize(&mut self, bytes: usize) -> usize {
        // The difference wraps when the share shrinks, and adding it then subtracts.
        let change = bytes.wrapping_sub(std::mem::replace(&mut self.bytes, bytes));
        let before = self.held.fetch_add(change, Ordering::Relaxed);
        before.wrapping_add(change)
    }
}

impl Drop for Share {
    fn drop(&mut self) {
        self.resize(0);
    }
}
