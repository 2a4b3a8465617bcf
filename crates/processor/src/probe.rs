//! Tries the broker, the databases and each SQL statement, and changes nothing.

use hookwell_broker::{Settings, Topology};
use hookwell_config::{Action, Config, SqlDatabase};

use crate::Error;
use crate::databases::pool;

/// What was tried, and what is wrong with it.
pub async fn probe(config: &Config) -> Vec<(String, Option<String>)> {
    let mut tried = Vec::new();
    match async {
        Ok::<_, Error>(
            Settings::read(&config.broker, Topology::Ingest)?
                .probe()
                .await?,
        )
    }
    .await
    {
        Ok(nodes) => tried.extend(nodes.into_iter().map(|(node, reached)| {
            (
                format!("the broker at {node}"),
                reached.err().map(|error| error.to_string()),
            )
        })),
        Err(error) => tried.push(("the broker".to_owned(), Some(error.to_string()))),
    }
    let mut statements = vec![(
        "the ledger's database".to_owned(),
        &SqlDatabase::Ledger,
        "select",
        0,
    )];
    for effect in config.effects.values() {
        let place = effect.place.to_string();
        match &effect.action {
            Action::Sql(sql) => {
                statements.push((place, &sql.database, &sql.statement, sql.params.len()))
            }
            Action::Handler(handler) => statements.push((place, &handler.database, "select", 0)),
            Action::Http(_) => {}
        }
    }
    statements.extend(
        config
            .checks
            .values()
            .map(|check| (check.place.to_string(), &check.database, &*check.local, 0)),
    );
    for (what, database, statement, given) in statements {
        let taken =
            async { Ok::<_, Error>(pool(config, database, 1)?.parameters_of(statement).await?) };
        let problem = match taken.await {
            Ok(taken) => (taken != given)
                .then(|| format!("the statement takes {taken} parameters, and is given {given}")),
            Err(error) => Some(error.to_string()),
        };
        tried.push((what, problem));
    }
    tried
}
