//! What the `hookwell` command does with a processor's config, without running a processor.

mod ownership;
mod probe;

use hookwell_config::Config;

pub use self::ownership::take_over;
pub use self::probe::probe;
use crate::Error;

/// Brings the ledger's schema up to date, and returns the versions applied.
pub async fn migrate(config: &Config) -> Result<Vec<i32>, Error> {
    Ok(crate::ledger::open(config)?.migrate().await?)
}
