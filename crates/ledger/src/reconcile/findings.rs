//! A state check's working rows, and the findings that it leaves.

use std::collections::{HashMap, HashSet};

use hookwell_model::IncidentKind;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{LocalRow, Pass};
use crate::connection::column;
use crate::{Error, Ledger};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum FindingKind {
    MissingHere,
    Different,
    OnlyHere,
}

impl FindingKind {
    pub fn as_str(self) -> &'static str {
        match self {
            Self::MissingHere => "missing_here",
            Self::Different => "different",
            Self::OnlyHere => "only_here",
        }
    }
}

pub struct Finding {
    pub object_id: String,
    pub kind: FindingKind,
    pub differences: Value,
    pub repaired: bool,
}

const FINDING_UPSERT: &str = "
    insert into hookwell.findings as f (check_name, source, last_pass, object_id, kind, differences, repairs)
    select $1, $2, $3, * from unnest($4::text[], $5::text[], $6::text[], $7::int4[])
    on conflict (check_name, object_id) where closed_at is null do update
    set kind = excluded.kind, differences = excluded.differences, last_pass = excluded.last_pass,
        repairs = f.repairs + excluded.repairs";

const FINDING_CLOSE: &str = "
    update hookwell.findings set closed_at = now() where id = any(array(
        select id from hookwell.findings where check_name = $1 and closed_at is null and last_pass < $2 limit 5000))";

/// A finding that was repaired once does not count: the next pass shows whether the repair worked.
const ANY_UNREPAIRED: &str = "select from hookwell.findings where check_name = $1 and closed_at is null and repairs <> 1 limit 1";

impl Ledger {
    /// Stores the user's rows for the pass to compare. False if an id came twice.
    pub async fn check_rows_add(&self, pass: &Pass, rows: &[LocalRow]) -> Result<bool, Error> {
        const SQL: &str = "
            insert into hookwell.check_rows select $1, * from unnest($2::text[], $3::text[]) on conflict do nothing";
        let (ids, columns) = (
            column(rows, |row| &row.id),
            column(rows, |row| &row.columns),
        );
        let added = self
            .connect()
            .await?
            .execute(SQL, &[&pass.id.0, &ids, &columns])
            .await?;
        Ok(added == rows.len() as u64)
    }

    /// Removes the rows with these ids, and gives their columns.
    pub async fn check_rows_take(
        &self,
        pass: &Pass,
        ids: &[&str],
    ) -> Result<HashMap<String, String>, Error> {
        // Each row is found on its own, by the whole key: this table never has useful statistics.
        const SQL: &str = "
            delete from hookwell.check_rows where ctid = any(array(
                select (select ctid from hookwell.check_rows where pass = $1 and id = wanted) from unnest($2::text[]) wanted))
            returning id, columns";
        let rows = self.search(SQL, &[&pass.id.0, &ids]).await?;
        Ok(rows
            .iter()
            .map(|row| (row.get("id"), row.get("columns")))
            .collect())
    }

    /// The next ids that have not been taken.
    pub async fn check_rows_left(
        &self,
        pass: &Pass,
        after: Option<&str>,
    ) -> Result<Vec<String>, Error> {
        const SQL: &str = "select id from hookwell.check_rows where pass = $1 and ($2::text is null or id > $2) order by id limit 1000";
        let rows = self.search(SQL, &[&pass.id.0, &after]).await?;
        Ok(column(&rows, |row| row.get("id")))
    }

    /// Drops the rows that passes which have ended left behind.
    pub async fn check_rows_clear(&self) -> Result<(), Error> {
        const SQL: &str = "
            delete from hookwell.check_rows where ctid = any(array(
                select ctid from hookwell.check_rows
                where pass <> all(array(select id from hookwell.passes where finished_at is null)) limit 100000))";
        while self.connect().await?.execute(SQL, &[]).await? > 0 {}
        Ok(())
    }

    /// Those of a source's objects that have unfinished runs.
    pub async fn objects_in_flight(
        &self,
        source: &str,
        ids: &[&str],
    ) -> Result<HashSet<String>, Error> {
        const SQL: &str = "
            select e.object_id from hookwell.events e
            where e.object_id = any($2) and e.source = $1
              and exists (select from hookwell.runs where event = e.id and due_at is not null offset 0)";
        let rows = self.search(SQL, &[&source, &ids]).await?;
        Ok(rows.iter().map(|row| row.get("object_id")).collect())
    }

    /// Opens or renews findings, and keeps open those of `unjudged` objects. No object may come twice.
    pub async fn findings_record(
        &self,
        pass: &Pass,
        source: &str,
        findings: &[Finding],
        unjudged: &[&str],
    ) -> Result<(), Error> {
        const KEEP: &str = "update hookwell.findings set last_pass = $2 where check_name = $1 and closed_at is null and object_id = any($3)";
        let (db, check) = (self.connect().await?, pass.subject.name());
        db.execute(
            FINDING_UPSERT,
            &[
                &check,
                &source,
                &pass.id.0,
                &column(findings, |finding| &finding.object_id),
                &column(findings, |finding| finding.kind.as_str()),
                &column(findings, |finding| finding.differences.to_string()),
                &column(findings, |finding| i32::from(finding.repaired)),
            ],
        )
        .await?;
        db.search(KEEP, &[&check, &pass.id.0, &unjudged])
            .await
            .map(drop)
    }

    /// After a complete pass: closes what it did not find again, and tells people of what no repair will mend.
    pub async fn findings_settle(&self, pass: &Pass) -> Result<(), Error> {
        let (db, check) = (self.connect().await?, pass.subject.name());
        while db.execute(FINDING_CLOSE, &[&check, &pass.id.0]).await? > 0 {}
        if db.query(ANY_UNREPAIRED, &[&check]).await?.is_empty() {
            return db.incidents_close(IncidentKind::Findings, check).await;
        }
        let cause = "the check has findings that are not repaired";
        db.incident_open(IncidentKind::Findings, check, cause, None)
            .await
            .map(drop)
    }
}
