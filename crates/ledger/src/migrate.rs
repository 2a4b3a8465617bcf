//! Brings the schema up to date, safely beside other replicas.

use std::time::Duration;

use crate::migrations::MIGRATIONS;
use crate::{Error, Ledger};

const MIGRATION_TIMEOUT: Duration = Duration::from_secs(3600);

impl Ledger {
    /// Applies the migrations that are missing, in one transaction, and returns their versions.
    pub async fn migrate(&self) -> Result<Vec<i32>, Error> {
        let db = self.begin().await?;
        let schema = self.schema.quoted();
        db.execute(
            "select pg_advisory_xact_lock(hashtextextended('hookwell migrate ' || $1, 0))",
            &[&schema],
        )
        .await?;
        // A migration may work for long, but not wait for long: all that needs its table would queue behind it.
        db.script("set local statement_timeout = 0; set local lock_timeout = '25s'")
            .await?;
        // `if not exists` would still ask for the right to create, which a service's role may lack.
        let exists = "select to_regnamespace($1) is not null as has_schema,
            to_regclass($1 || '.migrations') is not null as has_table";
        for row in db.search(exists, &[&schema]).await? {
            if !row.get::<_, bool>("has_schema") {
                db.script(&format!("create schema {schema}")).await?;
            }
            if !row.get::<_, bool>("has_table") {
                db.script(
                    "create table hookwell.migrations (
                        version integer primary key,
                        applied_at timestamptz not null default now()
                    )",
                )
                .await?;
            }
        }
        let mut applied = Vec::new();
        for (version, sql) in MIGRATIONS {
            if db
                .search(
                    "select from hookwell.migrations where version = $1",
                    &[version],
                )
                .await?
                .is_empty()
            {
                db.script_within(MIGRATION_TIMEOUT, sql).await?;
                db.execute(
                    "insert into hookwell.migrations (version) values ($1)",
                    &[version],
                )
                .await?;
                applied.push(*version);
            }
        }
        db.commit().await?;
        Ok(applied)
    }
}
