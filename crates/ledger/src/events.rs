//! An event as the ledger holds it.

use bytes::Bytes;
use hookwell_model::{Content, EventFacts, EventId};
use jiff::Timestamp;
use tokio_postgres::Row;

use crate::{Error, Ledger};

/// The headers as they are stored: a `name:value` line each. HTTP allows no line break in a header.
pub(crate) fn header_lines(content: &Content) -> Vec<u8> {
    let mut lines = Vec::with_capacity(256);
    for (name, value) in content
        .headers
        .iter()
        .filter(|(_, value)| !value.contains(&b'\n'))
    {
        for part in [name.as_bytes(), b":", value, b"\n"] {
            lines.extend_from_slice(part);
        }
    }
    lines
}

/// Reads the columns `headers` and `body`. None if the body is null.
pub(crate) fn content(row: &Row) -> Option<Content> {
    let body = Bytes::from(row.get::<_, Option<Vec<u8>>>("body")?);
    let lines = Bytes::from(row.get::<_, Vec<u8>>("headers"));
    let headers = lines.split(|byte| *byte == b'\n').filter_map(|line| {
        let colon = line.iter().position(|byte| *byte == b':')?;
        Some((
            String::from_utf8_lossy(&line[..colon]).into_owned(),
            lines.slice_ref(&line[colon + 1..]),
        ))
    });
    Some(Content {
        headers: headers.collect(),
        body,
    })
}

/// An event read back for routing or performing.
pub struct StoredEvent {
    pub id: EventId,
    pub facts: EventFacts,
    pub received_at: Timestamp,
    /// The body's length. None once it is pruned or erased.
    pub size: Option<u32>,
    /// A large body does not travel with its batch: [`Ledger::content`] reads it.
    pub content: Option<Content>,
}

/// What [`StoredEvent::from_row`] reads, from `events e left join bodies b`.
macro_rules! event_columns {
    () => {
        "e.id as event, e.source, e.event_id, e.type, e.object_id, e.account, e.time, e.rank, e.livemode, e.reconciled,
         e.traceparent, e.received_at, b.headers, octet_length(b.body) as size,
         case when octet_length(b.body) <= 262144 then b.body end as body"
    };
}
pub(crate) use event_columns;

impl StoredEvent {
    pub(crate) fn from_row(row: &Row) -> Option<Self> {
        Some(Self {
            id: row.get::<_, Option<EventId>>("event")?,
            facts: EventFacts {
                source: row.get("source"),
                event_id: row.get::<_, Option<String>>("event_id").unwrap_or_default(),
                kind: row.get("type"),
                object_id: row.get("object_id"),
                account: row.get("account"),
                time: row.get("time"),
                rank: row.get("rank"),
                livemode: row.get("livemode"),
                reconciled: row.get("reconciled"),
                traceparent: row.get("traceparent"),
            },
            received_at: row.get("received_at"),
            size: row.get::<_, Option<i32>>("size").map(i32::unsigned_abs),
            content: content(row),
        })
    }
}

impl Ledger {
    /// None once the body is pruned or erased.
    pub async fn content(&self, event: EventId) -> Result<Option<Content>, Error> {
        const SQL: &str = "select headers, body from hookwell.bodies where event = $1";
        Ok(self
            .query(SQL, &[&event.0])
            .await?
            .first()
            .and_then(content))
    }
}
