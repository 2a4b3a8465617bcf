//! Vacuum never takes a key out of a GIN index, so the index of search values would keep those of every pruned body.

use std::time::Duration;

use crate::{Error, Ledger};

/// The keys of fewer deleted bodies than this take too little room to matter.
const FEWEST: i64 = 10_000;
/// A rebuild reads every body's row, and waits for older transactions.
const LONGEST: Duration = Duration::from_secs(24 * 3600);

impl Ledger {
    /// Builds the index anew once as many bodies have been deleted as are left. Reads and writes go on meanwhile.
    pub async fn search_index_rebuild(&self) -> Result<(), Error> {
        let db = self.connect().await?;
        let claimed = db.execute(sql!("prune/search_index_claim"), &[&FEWEST]);
        if claimed.await? == 0 {
            return Ok(());
        }
        // None of these can share a transaction. The first two clear up after a rebuild that was cut short.
        for step in [
            "drop index concurrently if exists hookwell.payloads_by_search_ccnew",
            "drop index concurrently if exists hookwell.payloads_by_search_ccold",
            "reindex index concurrently hookwell.payloads_by_search",
        ] {
            db.script_within(LONGEST, step).await?;
        }
        Ok(())
    }
}
