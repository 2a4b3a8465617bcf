//! Opens the ledger, and makes it ready for a config.

use hookwell_config::{Config, SqlDatabase};
use hookwell_ledger::{EffectName, Error, Ledger, Registered};
use hookwell_runtime::persist_unless;

/// Connects to nothing yet.
pub(crate) fn open(config: &Config) -> Result<Ledger, crate::Error> {
    let database = &config.database;
    let pool = hookwell_destinations::pool(config, &SqlDatabase::Ledger, database.pool_size)?;
    Ok(Ledger::new(pool, &database.schema))
}

/// Migrates and registers, waiting for a ledger that is away. The result is in the order of the config's effects.
pub(crate) async fn prepare(ledger: &Ledger, config: &Config) -> Result<Vec<Registered>, Error> {
    let applied = persist_unless(Error::needs_an_operator, "migrate the ledger", || {
        ledger.migrate()
    })
    .await?;
    if !applied.is_empty() {
        tracing::info!(versions = ?applied, "migrated the ledger");
    }
    let sources: Vec<_> = config.sources.keys().map(String::as_str).collect();
    let effects: Vec<_> = config
        .effects
        .iter()
        .map(|(name, effect)| EffectName {
            name,
            renamed_from: effect.renamed_from.as_deref(),
            impact: effect.impact.as_str(),
            alert_after: effect.alert_after,
            breaker_after: effect.breaker.map(|breaker| breaker.after),
        })
        .collect();
    persist_unless(Error::is_data, "register the effects", || {
        ledger.register(&sources, &effects)
    })
    .await
}
