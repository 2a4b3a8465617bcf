//! A source's `reconcile` table: recovering events from the provider's log.

use std::time::Duration;

use hookwell_providers::{Json, Provider};
use jiff::Timestamp;

use crate::node::Node;
use crate::{Api, Error, Field, List, Next, Patterns};

#[derive(Clone, Debug)]
pub struct Reconcile {
    pub every: Duration,
    pub overlap: Duration,
    pub grace: Duration,
    pub log: Log,
}

/// Where the provider lists its events.
#[derive(Clone, Debug)]
pub enum Log {
    Stripe,
    GitHub { hook: String },
    Described(Box<EventList>),
}

/// A log that the config describes. Its fields are within an item.
#[derive(Clone, Debug)]
pub struct EventList {
    pub list: List,
    /// The query parameter for the earliest time.
    pub since: Option<String>,
    pub time: Field,
    pub time_format: TimeFormat,
    /// What the webhook would have held.
    pub body: Field,
    pub r#type: Option<Field>,
    pub object_id: Option<Field>,
    /// How long the provider keeps it.
    pub keeps: Option<Duration>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TimeFormat {
    Rfc3339,
    Seconds,
    Milliseconds,
}

impl TimeFormat {
    pub fn write(self, time: Timestamp) -> String {
        match self {
            Self::Rfc3339 => time.to_string(),
            Self::Seconds => time.as_second().to_string(),
            Self::Milliseconds => time.as_millisecond().to_string(),
        }
    }

    pub fn parse(self, value: &Json) -> Option<Timestamp> {
        let number = || value.id()?.parse().ok();
        match self {
            Self::Rfc3339 => value.text()?.parse().ok(),
            Self::Seconds => Timestamp::from_second(number()?).ok(),
            Self::Milliseconds => Timestamp::from_millisecond(number()?).ok(),
        }
    }
}

impl Reconcile {
    pub(crate) fn read(
        node: &Node<'_>,
        provider: Provider,
        api: Option<&Api>,
        types: &Patterns,
    ) -> Result<Self, Error> {
        let [every, overlap, grace, list] = node.settings(["every", "overlap", "grace", "list"])?;
        let api = api.ok_or_else(|| {
            node.error(r#"needs `api = { token = { env = "…" } }` to read the provider's log"#)
        })?;
        let log = match (provider.name(), &api.hook) {
            _ if list.is_set() => Log::Described(Box::new(EventList::read(&list, provider)?)),
            ("stripe", _) if types.iter().next().is_none() => {
                return Err(node.error("needs the source's `types`: Stripe also lists types that the endpoint never subscribed to"));
            }
            ("stripe", _) => Log::Stripe,
            ("github", Some(hook)) => Log::GitHub { hook: hook.clone() },
            ("github", None) => {
                return Err(node.error("needs to know the hook: `api.hook_id` with `api.repo` or `api.org`, or `api.app_id`"));
            }
            (name, _) => {
                return Err(node.error(format!(
                    "Hookwell does not know where {name} lists its events; describe it in `list`"
                )));
            }
        };
        let minutes = |count: u64| Duration::from_secs(60 * count);
        Ok(Self {
            every: every.or(minutes(5), |node| node.duration("100ms", "30d"))?,
            overlap: overlap.or(minutes(10), |node| node.duration("0s", "30d"))?,
            grace: grace.or(minutes(2), |node| node.duration("0s", "1d"))?,
            log,
        })
    }
}

impl EventList {
    fn read(node: &Node<'_>, provider: Provider) -> Result<Self, Error> {
        let [since, time, time_format, body, kind, object_id, keeps, ..] = node.fields([
            "since",
            "time",
            "time_format",
            "body",
            "type",
            "object_id",
            "keeps",
            "path",
            "items",
            "id",
            "next",
            "more",
        ])?;
        let list = List::read(node, provider)?;
        if matches!(list.next, Next::Time { .. }) && !since.is_set() {
            return Err(since.expected("the query parameter by which pages advance"));
        }
        Ok(Self {
            list,
            since: since.optional(Node::text)?.map(str::to_owned),
            time: Field::read(&time)?,
            time_format: time_format.or(TimeFormat::Rfc3339, |node| {
                node.choice(&[
                    ("rfc3339", TimeFormat::Rfc3339),
                    ("seconds", TimeFormat::Seconds),
                    ("milliseconds", TimeFormat::Milliseconds),
                ])
            })?,
            body: body.or(Field::default(), Field::read)?,
            r#type: kind.optional(Field::read)?,
            object_id: object_id.optional(Field::read)?,
            keeps: keeps.optional(|node| node.duration("1m", "3650d"))?,
        })
    }
}
