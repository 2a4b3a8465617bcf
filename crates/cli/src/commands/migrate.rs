//! `hookwell migrate`: create or update the ledger's schema.

use hookwell_config::Config;

use crate::error::Error;
use crate::output;
use crate::project::Project;

pub async fn run(project: &Project) -> Result<(), Error> {
    let config = Config::load_for_servers(&project.config_path)?;
    for version in hookwell_processor::migrate(&config).await? {
        output::line(format!("Applied migration {version}."))?;
    }
    output::line(format!("Schema {} is up to date.", config.database.schema))
}
