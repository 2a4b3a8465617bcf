//! Turns the acks and rejects of one channel's messages into as few frames as possible.

use std::collections::BTreeSet;
use std::mem::take;

use futures_util::future::try_join_all;
use lapin::Channel;
use lapin::options::{BasicAckOptions, BasicRejectOptions};

#[derive(Clone, Copy)]
pub(crate) enum Disposition {
    Ack,
    Reject,
    /// Dropped unsettled.
    Abandon,
}

#[derive(Clone, Copy)]
pub(crate) struct Settlement {
    pub tag: u64,
    pub disposition: Disposition,
}

#[derive(Default)]
pub(crate) struct Settler {
    /// Delivered, and not yet settled towards the broker.
    open: BTreeSet<u64>,
    /// Abandoned since the last tick, and before it. Requeueing at once could spin on a message.
    abandoned: [Vec<u64>; 2],
}

/// Frames to send, by delivery tag.
#[derive(Debug, Default, PartialEq)]
pub(crate) struct Frames {
    /// Each tag, and whether to requeue its message.
    rejects: Vec<(u64, bool)>,
    /// Each tag, and whether its ack covers all earlier tags too.
    acks: Vec<(u64, bool)>,
}

impl Settler {
    pub fn delivered(&mut self, tag: u64) {
        self.open.insert(tag);
    }

    pub fn settle(&mut self, settlements: impl Iterator<Item = Settlement>) -> Frames {
        let mut frames = Frames::default();
        for Settlement { tag, disposition } in settlements {
            match disposition {
                Disposition::Ack => frames.acks.push((tag, false)),
                Disposition::Reject => frames.rejects.push((tag, false)),
                Disposition::Abandon => {
                    self.abandoned[0].push(tag);
                    continue;
                }
            }
            self.open.remove(&tag);
        }
        // One frame acks everything before the oldest open message. Later acks do not wait for it.
        let oldest_open = self.open.first().copied().unwrap_or(u64::MAX);
        let covered = frames.acks.extract_if(.., |(tag, _)| *tag < oldest_open);
        if let Some((tag, _)) = covered.max() {
            frames.acks.push((tag, true));
        }
        frames
    }

    /// Requeues what has been abandoned for a whole tick.
    pub fn tick(&mut self) -> Frames {
        self.abandoned.swap(0, 1);
        let mut frames = Frames::default();
        for tag in take(&mut self.abandoned[0]) {
            self.open.remove(&tag);
            frames.rejects.push((tag, true));
        }
        frames
    }
}

impl Frames {
    pub async fn send(self, channel: &Channel) -> lapin::Result<()> {
        // Rejects go first, or a multiple ack would cover them.
        let reject = |(tag, requeue)| channel.basic_reject(tag, BasicRejectOptions { requeue });
        try_join_all(self.rejects.into_iter().map(reject)).await?;
        let ack = |(tag, multiple)| channel.basic_ack(tag, BasicAckOptions { multiple });
        try_join_all(self.acks.into_iter().map(ack)).await?;
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::Disposition::{Abandon, Ack, Reject};
    use super::*;

    fn settler(delivered: u64) -> Settler {
        Settler {
            open: (1..=delivered).collect(),
            ..Default::default()
        }
    }

    fn settle(settler: &mut Settler, dispositions: &[(u64, Disposition)]) -> Frames {
        settler.settle(
            dispositions
                .iter()
                .map(|&(tag, disposition)| Settlement { tag, disposition }),
        )
    }

    #[test]
    fn a_settled_prefix_takes_one_ack_and_a_slow_message_holds_back_none() {
        let mut settler = settler(6);
        let frames = settle(&mut settler, &[(2, Ack), (5, Ack), (1, Ack), (3, Reject)]);
        assert_eq!(frames.rejects, [(3, false)]);
        assert_eq!(frames.acks, [(5, false), (2, true)]);
        assert_eq!(settle(&mut settler, &[(4, Ack)]).acks, [(4, true)]);
    }

    #[test]
    fn an_abandoned_message_is_never_acked_and_returns_after_a_whole_tick() {
        let mut settler = settler(3);
        let frames = settle(&mut settler, &[(1, Abandon), (2, Ack)]);
        assert_eq!(frames.acks, [(2, false)]);
        assert_eq!(settler.tick(), Frames::default());
        assert_eq!(settler.tick().rejects, [(1, true)]);
        assert_eq!(settler.tick(), Frames::default());
        assert_eq!(settle(&mut settler, &[(3, Ack)]).acks, [(3, true)]);
    }
}
