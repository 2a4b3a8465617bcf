//! The pause between tries while a server is away.
//!
//! This is the only module that uses the `backoff` crate. RUSTSEC-2025-0012 (and RUSTSEC-2024-0384,
//! for its dependency `instant`) says that it is unmaintained, not that it is vulnerable. That is
//! accepted because only its interval arithmetic runs here, on constants: it sees no input, and
//! replacing it would change this file alone.

use std::time::Duration;

use backoff::backoff::Backoff as _;
use backoff::{ExponentialBackoff, ExponentialBackoffBuilder};

const FIRST: Duration = Duration::from_millis(100);
const LONGEST: Duration = Duration::from_secs(2);

/// Pauses that double from about 100 ms to about 2 s, with jitter. It never gives up.
#[derive(Debug)]
pub struct Backoff(ExponentialBackoff);

impl Backoff {
    pub fn new() -> Self {
        Self(
            ExponentialBackoffBuilder::new()
                .with_initial_interval(FIRST)
                .with_multiplier(2.0)
                .with_randomization_factor(0.25)
                .with_max_interval(LONGEST)
                .with_max_elapsed_time(None)
                .build(),
        )
    }

    /// Sleeps for the next pause.
    pub async fn wait(&mut self) {
        tokio::time::sleep(self.pause()).await;
    }

    /// Starts again from the shortest pause.
    pub fn reset(&mut self) {
        self.0.reset();
    }

    fn pause(&mut self) -> Duration {
        self.0.next_backoff().unwrap_or(LONGEST)
    }
}

impl Default for Backoff {
    fn default() -> Self {
        Self::new()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn pauses_grow_to_a_ceiling_and_start_again_after_a_reset() {
        let mut backoff = Backoff::new();
        let pauses: Vec<u128> = (0..50).map(|_| backoff.pause().as_millis()).collect();
        assert!((74..=126).contains(&pauses[0]));
        assert!(pauses[6..].iter().all(|ms| (1499..=2501).contains(ms)));
        backoff.reset();
        assert!(backoff.pause() < FIRST * 2);
    }
}
