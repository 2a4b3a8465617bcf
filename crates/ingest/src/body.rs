//! Reads a raw body under limits of size, time and memory.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use actix_web::web::Payload;
use bytes::Bytes;
use futures_util::StreamExt;

use crate::refusal::Refusal;

/// Bodies up to this size may also use a reserve, so that large ones cannot crowd ordinary events out.
const SMALL_BODY: usize = 64 * 1024;

pub(crate) struct Buffers {
    held: AtomicUsize,
    limit: usize,
    timeout: Duration,
}

/// Bytes counted against the limit until it is dropped.
pub(crate) struct Share<'a> {
    buffers: &'a Buffers,
    bytes: usize,
}

impl Buffers {
    pub fn new(limit: usize, timeout: Duration) -> Self {
        Self {
            held: AtomicUsize::new(0),
            limit,
            timeout,
        }
    }

    /// Only bytes that have arrived are counted: announcing a length takes nothing from other senders.
    pub async fn read(
        &self,
        mut payload: Payload,
        announced: Option<usize>,
        max_body: usize,
    ) -> Result<(Bytes, Share<'_>), Refusal> {
        if announced.is_some_and(|length| length > max_body) {
            return Err(Refusal::TooLarge(max_body));
        }
        let mut share = Share {
            buffers: self,
            bytes: 0,
        };
        let read = async {
            let mut body = Vec::with_capacity(announced.unwrap_or_default().min(SMALL_BODY));
            while let Some(chunk) = payload.next().await {
                let chunk = chunk.map_err(|_| Refusal::Broken)?;
                if body.len() + chunk.len() > max_body {
                    return Err(Refusal::TooLarge(max_body));
                }
                share.grow(chunk.len())?;
                body.extend_from_slice(&chunk);
            }
            Ok(body)
        };
        let body = tokio::time::timeout(self.timeout, read)
            .await
            .map_err(|_| Refusal::TooSlow)??;
        Ok((body.into(), share))
    }
}

impl Share<'_> {
    fn grow(&mut self, bytes: usize) -> Result<(), Refusal> {
        let Buffers { held, limit, .. } = self.buffers;
        self.bytes += bytes;
        let reserve = if self.bytes <= SMALL_BODY {
            limit / 8
        } else {
            0
        };
        if held.fetch_add(bytes, Ordering::Relaxed) + bytes > limit + reserve {
            Err(Refusal::Overloaded)
        } else {
            Ok(())
        }
    }
}

impl Drop for Share<'_> {
    fn drop(&mut self) {
        self.buffers.held.fetch_sub(self.bytes, Ordering::Relaxed);
    }
}
