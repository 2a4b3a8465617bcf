//! Postgres as it is really run: behind poolers, with standbys, under locks and with few privileges.

mod addresses;
mod certificates;
mod durability;
mod markers;
mod poolers;
mod readers;
mod statements;

use hookwell_tests::{Output, World};

/// Runs `hookwell migrate` on the database at `url`, with these variables set.
async fn migrate(world: &World, url: &str, variables: &[(&str, &str)]) -> Output {
    world.write_config("other.toml", "database.url = { env = 'DATABASE_URL' }");
    let mut command = world.command("hookwell");
    command.args(["migrate", "--config", "other.toml"]);
    command
        .env("DATABASE_URL", url)
        .envs(variables.iter().copied());
    Output::of(command).await
}

/// An effect that adds each event's id to `payments` in that database.
fn record_payments(database: &str) -> String {
    crate::common::RECORD_PAYMENTS.replace("'ledger'", &format!("'{database}'"))
}
