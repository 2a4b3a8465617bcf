//! `hookwell check`: validate the config, and warn of risks.

use hookwell_config::{Action, Config, Secret};
use serde_json::json;

use crate::error::Error;
use crate::output::{self, count};
use crate::project::Project;

#[derive(clap::Args)]
pub struct Args {
    /// Print JSON
    #[arg(long)]
    json: bool,
}

pub fn run(project: &Project, args: &Args) -> Result<(), Error> {
    let config = Config::load(&project.config_path).inspect_err(|error| {
        if args.json {
            // The config's error decides the exit code, even if nobody reads this.
            let _ = output::json(
                &json!({ "valid": false, "errors": [error.to_string()], "warnings": [] }),
            );
        }
    })?;
    let mut warnings: Vec<String> = config.warnings().iter().map(ToString::to_string).collect();
    warnings.extend(unusable_secrets(&config).iter().map(ToString::to_string));
    if args.json {
        return output::json(&json!({ "valid": true, "errors": [], "warnings": warnings }));
    }
    for warning in &warnings {
        output::note(format!("warning: {warning}"));
    }
    output::line(format!(
        "{} is valid: {}, {}, {}.",
        project.config_path.display(),
        count(config.sources.len() as u64, "source", "sources"),
        count(config.effects.len() as u64, "effect", "effects"),
        count(warnings.len() as u64, "warning", "warnings"),
    ))
}

/// Only warnings: the secrets may exist where the services run, and not here.
fn unusable_secrets(config: &Config) -> Vec<hookwell_config::Error> {
    let mut errors = Vec::new();
    let mut secrets: Vec<&Secret> = vec![
        &config.broker.url,
        &config.database.url,
        &config.admin.token,
    ];
    secrets.extend(&config.admin.read_token);
    for source in config.sources.values() {
        secrets.extend(source.api.as_ref().map(|api| api.credential.secret()));
        errors.extend(
            source
                .secrets
                .iter()
                .filter_map(|entry| source.key(entry).err()),
        );
    }
    for effect in config.effects.values() {
        match &effect.action {
            Action::Http(http) => {
                errors.extend(http.url_template().err());
                let mut sources = effect
                    .sources
                    .iter()
                    .filter_map(|name| config.sources.get(name));
                errors.extend(sources.find_map(|source| http.signer(source.provider).err()));
                secrets.extend(&http.bearer);
            }
            Action::Sql(sql) => secrets.extend(sql.database.url()),
            Action::Handler(handler) => secrets.extend(handler.database.url()),
        }
    }
    secrets.extend(
        config
            .checks
            .values()
            .filter_map(|check| check.database.url()),
    );
    let wanted = secrets.into_iter().filter(|secret| !secret.is_unset());
    errors.extend(wanted.filter_map(|secret| secret.resolve().err()));
    errors
}
