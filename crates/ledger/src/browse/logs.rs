//! The plain lists: replays, the audit trail, rejected requests and quarantined messages.

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use tokio_postgres::Row;

use super::{Conditions, Page, Window};
use crate::{Error, Ledger, MessageId, ReplayId};

#[derive(Debug, Serialize, JsonSchema)]
pub struct ReplayView {
    pub id: ReplayId,
    /// The filters that chose its runs.
    pub filter: String,
    /// `running`, `done` or `cancelled`.
    pub state: String,
    pub matched: i64,
    /// Runs that have had an attempt since, or turned out to need none.
    pub tried: i64,
    /// Those of them that were done by then.
    pub succeeded: i64,
    pub created_at: Timestamp,
    pub finished_at: Option<Timestamp>,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct AuditView {
    pub at: Timestamp,
    pub actor: String,
    pub action: String,
    pub detail: String,
    /// None while the action is under way, or if its processor stopped first.
    pub outcome: Option<String>,
}

#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct RejectionFilter {
    pub source: Option<String>,
}

/// Requests of one kind that one ingest refused within about a second. The cause and peer are the last one's.
#[derive(Debug, Serialize, JsonSchema)]
pub struct RejectionView {
    pub at: Timestamp,
    pub source: Option<String>,
    pub status: i16,
    pub cause: String,
    pub peer: Option<String>,
    pub count: i64,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct MessageView {
    pub id: MessageId,
    pub cause: String,
    pub bytes: i32,
    pub quarantined_at: Timestamp,
}

const REPLAYS: &str = "select * from hookwell.replays";

fn replay_view(row: &Row) -> ReplayView {
    ReplayView {
        id: ReplayId(row.get("id")),
        filter: row.get("filter"),
        state: row.get("state"),
        matched: row.get("matched"),
        tried: row.get("tried"),
        succeeded: row.get("succeeded"),
        created_at: row.get("created_at"),
        finished_at: row.get("finished_at"),
    }
}

impl Ledger {
    async fn list<T>(
        &self,
        select: &str,
        window: Window,
        view: fn(&Row) -> T,
    ) -> Result<Page<T>, Error> {
        Conditions::default()
            .page(&self.connect().await?, select, "id < ?", window, view)
            .await
    }

    pub async fn replays(&self, window: Window) -> Result<Page<ReplayView>, Error> {
        self.list(REPLAYS, window, replay_view).await
    }

    pub async fn replay(&self, id: ReplayId) -> Result<Option<ReplayView>, Error> {
        let rows = self
            .connect()
            .await?
            .query("select * from hookwell.replays where id = $1", &[&id.0])
            .await?;
        Ok(rows.first().map(replay_view))
    }

    pub async fn audit(&self, window: Window) -> Result<Page<AuditView>, Error> {
        let view = |row: &Row| AuditView {
            at: row.get("at"),
            actor: row.get("actor"),
            action: row.get("action"),
            detail: row.get("detail"),
            outcome: row.get("outcome"),
        };
        self.list("select * from hookwell.audit", window, view)
            .await
    }

    pub async fn rejections(
        &self,
        filter: &RejectionFilter,
        window: Window,
    ) -> Result<Page<RejectionView>, Error> {
        let view = |row: &Row| RejectionView {
            at: row.get("at"),
            source: row.get("source"),
            status: row.get("status"),
            cause: row.get("cause"),
            peer: row.get("peer"),
            count: row.get("count"),
        };
        let mut conditions = Conditions::default();
        conditions.bind("source = ?", filter.source.clone());
        conditions
            .page(
                &self.connect().await?,
                "select * from hookwell.rejections",
                "id < ?",
                window,
                view,
            )
            .await
    }

    pub async fn quarantined(&self, window: Window) -> Result<Page<MessageView>, Error> {
        let view = |row: &Row| MessageView {
            id: MessageId(row.get(0)),
            cause: row.get(1),
            bytes: row.get(2),
            quarantined_at: row.get(3),
        };
        self.list(
            "select id, cause, octet_length(message), quarantined_at from hookwell.quarantine",
            window,
            view,
        )
        .await
    }
}
