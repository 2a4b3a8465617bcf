//! Bounds a subscription's messages in bytes. The broker only counts them, and fixes that count for as long as a
//! consumer lasts. So what does not fit is dropped as it arrives, and comes again to a consumer with a smaller prefetch.

use std::collections::HashMap;

use crate::parcel::MAX_MESSAGE;

/// This many fit, whatever their size.
const NARROW: u16 = 2;
const MOST_BYTES: usize = NARROW as usize * MAX_MESSAGE;

/// The unsettled messages of one consumer.
pub(crate) struct Window {
    widest: u16,
    prefetch: u16,
    sizes: HashMap<u64, usize>,
    bytes: usize,
    /// How many messages in a row would have fitted the widest prefetch.
    small: usize,
    /// The next consumer's prefetch. Once it is set nothing is admitted, so that messages keep their order.
    next: Option<u16>,
}

impl Window {
    pub fn new(widest: u16, prefetch: u16) -> Self {
        Self {
            widest,
            prefetch,
            sizes: HashMap::new(),
            bytes: 0,
            small: 0,
            next: None,
        }
    }

    pub fn admits(&mut self, tag: u64, size: usize) -> bool {
        let (widest, is_narrow) = (usize::from(self.widest), self.prefetch < self.widest);
        if self.next.is_some() {
            return false;
        }
        if self.prefetch > NARROW && self.bytes > 0 && self.bytes + size > MOST_BYTES {
            self.next = Some(NARROW);
            return false;
        }
        self.small = if size <= MOST_BYTES / widest {
            self.small + 1
        } else {
            0
        };
        // By now every message that was dropped has come again, so none is returned time after time.
        if is_narrow && self.small >= widest {
            self.next = Some(self.widest);
        }
        self.sizes.insert(tag, size);
        self.bytes += size;
        true
    }

    pub fn settled(&mut self, tag: u64) {
        self.bytes -= self.sizes.remove(&tag).unwrap_or_default();
    }

    pub fn is_empty(&self) -> bool {
        self.sizes.is_empty()
    }

    pub fn prefetch(&self) -> u16 {
        self.prefetch
    }

    /// The prefetch to subscribe again with, once all that was admitted is settled.
    pub fn resized(&self) -> Option<u16> {
        self.next.filter(|_| self.is_empty())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn nothing_passes_a_message_that_does_not_fit() {
        let mut window = Window::new(64, 64);
        assert!(window.admits(1, MAX_MESSAGE) && window.admits(2, MAX_MESSAGE));
        assert!(!window.admits(3, MAX_MESSAGE));
        window.settled(1);
        assert!(!window.admits(4, 1));
        assert_eq!(window.resized(), None);
        window.settled(2);
        assert_eq!(window.resized(), Some(NARROW));
    }

    #[test]
    fn a_run_of_small_messages_restores_the_prefetch() {
        let mut window = Window::new(64, NARROW);
        for tag in 0..=74 {
            assert_eq!(window.resized(), None);
            assert!(window.admits(tag, if tag == 10 { MAX_MESSAGE } else { 2000 }));
            window.settled(tag);
        }
        assert_eq!(window.resized(), Some(64));
    }
}
