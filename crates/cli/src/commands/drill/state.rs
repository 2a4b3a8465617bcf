//! Reads the business state, and says how it has changed.

use hookwell_config::StateProbe;
use hookwell_postgres::Pool;
use reqwest::{Client, Url};
use serde_json::{Value, json};

use crate::error::Error;
use crate::http;

pub enum Probe {
    Query(Pool, String),
    Url(Client, Url),
}

impl Probe {
    pub fn new(settings: &StateProbe, ledger_url: &str) -> Result<Self, Error> {
        Ok(match settings {
            StateProbe::Query { database, query } => {
                let url = database
                    .url()
                    .map_or(Ok(ledger_url.to_owned()), |url| url.resolve())?;
                Self::Query(Pool::new(&url, None, 1)?.for_reading(), query.clone())
            }
            StateProbe::Url(url) => {
                let url = http::url("drill.state.url", &url.resolve()?)?;
                Self::Url(
                    http::builder(&url)
                        .pool_max_idle_per_host(0)
                        .build()
                        .map_err(Error::HttpClient)?,
                    url,
                )
            }
        })
    }

    pub async fn read(&self) -> Result<Value, Error> {
        match self {
            Self::Query(pool, query) => pool
                .rows_of(query)
                .await
                .map_err(|error| Error::Drill(format!("drill.state.query: {error}"))),
            Self::Url(client, url) => {
                let answer = http::exchange("drill.state.url", client.get(url.clone())).await?;
                let json = serde_json::from_slice(&answer.body)
                    .ok()
                    .filter(|_| answer.status.is_success());
                json.ok_or_else(|| {
                    Error::Drill(format!(
                        "drill.state.url answered {}, and must give 200 and JSON",
                        answer.status
                    ))
                })
            }
        }
    }
}

/// One line for each difference, in no order: rows and fields that came or went, and by how much numbers moved.
pub fn changes(before: &Value, after: &Value) -> Vec<String> {
    match (before, after) {
        _ if before == after => Vec::new(),
        (Value::Number(old), Value::Number(new)) => {
            vec![format!(
                "{:+}",
                ((new.as_f64().unwrap_or_default() - old.as_f64().unwrap_or_default()) * 1e6)
                    .round()
                    / 1e6
            )]
        }
        (Value::Object(_), Value::Object(new)) => {
            let field = |(name, value): (&String, &Value)| {
                let zero = if value.is_number() {
                    json!(0)
                } else {
                    Value::Null
                };
                let name = name.clone();
                changes(before.get(&name).unwrap_or(&zero), value)
                    .into_iter()
                    .map(move |change| format!("{name}: {change}"))
            };
            new.iter().flat_map(field).collect()
        }
        // One row of totals.
        (Value::Array(old), Value::Array(new)) if old.len() == 1 && new.len() == 1 => {
            changes(&old[0], &new[0])
        }
        (Value::Array(old), Value::Array(new)) => {
            let (mut gone, mut lines): (Vec<_>, _) = (old.iter().collect(), Vec::new());
            for row in new {
                match gone.iter().position(|other| *other == row) {
                    Some(index) => drop(gone.swap_remove(index)),
                    None => lines.push(row.to_string()),
                }
            }
            lines
                .into_iter()
                .chain(gone.iter().map(|row| format!("no more {row}")))
                .collect()
        }
        _ => vec![after.to_string()],
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_change_is_the_same_whatever_was_there_before() {
        assert_eq!(
            changes(&json!([{ "n": 5 }]), &json!([{ "n": 7 }])),
            ["n: +2"]
        );
        assert_eq!(
            changes(&json!({ "a": [1] }), &json!({ "a": [2, 1, 2], "b": 3 })),
            ["a: 2", "a: 2", "b: +3"]
        );
        assert_eq!(
            changes(&json!(["x", "y"]), &json!(["y"])),
            [r#"no more "x""#]
        );
    }
}
