//! The admin API's records, as far as the commands print them.

use jiff::Timestamp;
use serde::Deserialize;

#[derive(Deserialize)]
pub struct Page<T> {
    pub data: Vec<T>,
    pub next: Option<String>,
}

#[derive(Deserialize)]
pub struct Event {
    pub id: String,
    pub source: String,
    pub r#type: Option<String>,
    pub state: String,
    pub event_id: Option<String>,
    pub object_id: Option<String>,
    pub origin: String,
    pub deliveries: u64,
    pub reason: Option<String>,
    pub error: Option<String>,
    pub received_at: Timestamp,
    pub time: Option<Timestamp>,
    #[serde(default)]
    pub runs: Vec<Run>,
}

#[derive(Deserialize)]
pub struct Run {
    pub id: String,
    pub effect: String,
    pub key: Option<String>,
    pub state: String,
    pub attempt_count: u64,
    pub last_error: Option<String>,
    pub next_attempt_at: Option<Timestamp>,
    pub completed_at: Option<Timestamp>,
    pub event: Option<String>,
    pub incident: Option<String>,
    pub superseded_by: Option<String>,
    pub created_at: Timestamp,
    #[serde(default)]
    pub attempts: Vec<Attempt>,
}

#[derive(Deserialize)]
pub struct Attempt {
    pub number: u64,
    pub outcome: String,
    pub status: Option<u16>,
    pub rows: Option<u64>,
    pub error: Option<String>,
    pub response: Option<String>,
    pub release: Option<String>,
    pub trace_id: Option<String>,
    pub started_at: Timestamp,
    pub finished_at: Timestamp,
}
