//! What the commands that change many runs share: count, ask, act, report.

use std::io::{self, Write as _};

use reqwest::RequestBuilder;
use serde::Deserialize;
use serde_json::Value;

use crate::error::Error;
use crate::{admin, output};

#[derive(clap::Args)]
pub struct Change {
    /// Count, and change nothing
    #[arg(long)]
    pub dry_run: bool,
    /// Do not ask
    #[arg(long, short)]
    pub yes: bool,
    /// Print JSON
    #[arg(long)]
    pub json: bool,
}

impl Change {
    /// `act` is told whether to count only. Both it and this give the number that matched.
    pub async fn make(
        &self,
        act: impl AsyncFn(bool) -> Result<u64, Error>,
        question: impl FnOnce(u64) -> String,
    ) -> Result<u64, Error> {
        let matched = act(self.dry_run || !self.yes).await?;
        if self.dry_run || self.yes || matched == 0 {
            return Ok(matched);
        }
        confirm(&question(matched))?;
        act(false).await
    }

    pub fn report(&self, answer: &Value, sentence: String) -> Result<(), Error> {
        if self.json {
            output::json(answer)
        } else {
            output::line(sentence)
        }
    }
}

/// Makes a call that answers with a count.
pub async fn matched(request: RequestBuilder) -> Result<u64, Error> {
    #[derive(Deserialize)]
    struct Outcome {
        matched: u64,
    }
    admin::decode(&admin::call(request).await?).map(|outcome: Outcome| outcome.matched)
}

pub fn runs(n: u64) -> String {
    output::count(n, "run", "runs")
}

/// Anything but a yes, the end of input included, is a no.
pub fn confirm(question: &str) -> Result<(), Error> {
    let _ = write!(io::stderr(), "{} [y/N] ", output::printable(question));
    let answer = io::stdin()
        .lines()
        .next()
        .and_then(Result::ok)
        .unwrap_or_default();
    match answer.trim().to_lowercase().as_str() {
        "y" | "yes" => Ok(()),
        _ => Err(Error::NotConfirmed),
    }
}
