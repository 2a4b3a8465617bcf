//! Small things that several topics need.

use std::collections::{BTreeMap, BTreeSet};

use hookwell_tests::{Database, Request};
use jiff::Timestamp;
use serde_json::Value;

/// A table with no unique key, so that a repeated effect shows as a second row.
pub const CREATE_PAYMENTS: &str = "create table payments (event text not null)";

pub const RECORD_PAYMENTS: &str = "
    [effects.record]
    source = 'stripe'
    retry = { initial = '100ms', max = '1s' }
    timeout = '10s'
    sql = { database = 'ledger', statement = 'insert into payments values ($1)', params = ['event.id'] }
";

pub fn text(value: &Value) -> &str {
    value
        .as_str()
        .unwrap_or_else(|| panic!("not text: {value}"))
}

/// Seconds from one time in an API response to another.
pub fn seconds_between(from: &Value, to: &Value) -> f64 {
    let time = |value| text(value).parse::<Timestamp>().unwrap();
    time(to).duration_since(time(from)).as_secs_f64()
}

/// One field of each item in a list.
pub fn each(list: &Value, field: &str) -> Value {
    list.as_array()
        .unwrap()
        .iter()
        .map(|item| item[field].clone())
        .collect()
}

pub fn idempotency_keys(requests: &[Request]) -> BTreeSet<&str> {
    requests.iter().map(Request::idempotency_key).collect()
}

pub const CREATE_SUBSCRIPTIONS: &str =
    "create table subscriptions (id text primary key, status text not null)";

/// The effect `sync`, which copies each subscription's status into that table.
pub const SYNC_SUBSCRIPTIONS: &str = "
    [effects.sync]
    source = 'stripe'
    on = 'customer.subscription.*'
    latest_only = true
    retry = { initial = '100ms', max = '1s' }
    [effects.sync.sql]
    database = 'ledger'
    statement = 'insert into subscriptions values ($1, $2) on conflict (id) do update set status = excluded.status'
    params = ['object.id', 'object.status']
";

pub async fn statuses(database: &Database) -> BTreeMap<String, String> {
    let rows = database.rows("select * from subscriptions").await;
    let entry = |row: &Value| (text(&row["id"]).into(), text(&row["status"]).into());
    rows.iter().map(entry).collect()
}

/// Config that gives the `stripe` source an API.
pub fn stripe_api(url: &str) -> String {
    format!(
        "[sources.stripe]\napi = {{ token = 'sk_test_token', url = '{url}', rate = '1000/s' }}\n"
    )
}

/// A path within the repository.
pub fn repository(path: &str) -> String {
    format!("{}/../{path}", env!("CARGO_MANIFEST_DIR"))
}
