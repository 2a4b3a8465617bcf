//! `hookwell take-over`: give the broker's queues to this config's ledger.

use hookwell_config::Config;

use crate::error::Error;
use crate::output;
use crate::project::Project;

pub async fn run(project: &Project) -> Result<(), Error> {
    let config = Config::load(&project.config_path)?;
    let replaced = hookwell_processor::take_over(&config).await?;
    output::line(format!(
        "The queues {}.* belong to the ledger in schema {}. {}",
        config.broker.prefix,
        config.database.schema,
        if replaced {
            "They were another ledger's, whose processors will stop within seconds."
        } else {
            "No other ledger had them."
        }
    ))
}
