//! `[retention]`: how long finished work is kept.

use std::time::Duration;

use crate::node::Node;
use crate::{Error, Place};

const DAY: Duration = Duration::from_secs(86_400);

/// Each is at most the next. `None` is forever.
#[derive(Clone, Debug)]
pub struct Retention {
    pub payloads: Option<Duration>,
    pub events: Option<Duration>,
    pub keys: Option<Duration>,
    pub(crate) keys_place: Place,
}

impl Retention {
    pub(crate) fn read(node: &Node<'_>) -> Result<Self, Error> {
        let [payloads, events, keys] = node.fields(["payloads", "events", "keys"])?;
        // A default gives way to a shorter time that is written for what outlives it.
        let read = |node: &Node<'_>, default: Duration, most: Duration, outer: &str| {
            let time = node.or(default.min(most), |node| match node.as_str() {
                Some("forever") => Ok(Duration::MAX),
                _ => node.duration("1s", "36500d"),
            })?;
            (time <= most)
                .then_some(time)
                .ok_or_else(|| node.error(format!("must be at most `retention.{outer}`")))
        };
        let keys_place = keys.place();
        let keys = read(&keys, Duration::MAX, Duration::MAX, "")?;
        let at_least = payloads
            .optional(|node| read(node, DAY, keys, "keys"))?
            .unwrap_or_default();
        let events = read(&events, at_least.max(90 * DAY), keys, "keys")?;
        let payloads = read(&payloads, 30 * DAY, events, "events")?;
        let [payloads, events, keys] =
            [payloads, events, keys].map(|time| (time != Duration::MAX).then_some(time));
        Ok(Self {
            payloads,
            events,
            keys,
            keys_place,
        })
    }
}
