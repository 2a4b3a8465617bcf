//! Keeps test events from live effects. A live Stripe Connect endpoint is sent both kinds.

use std::collections::HashSet;
use std::sync::{Mutex, MutexGuard, PoisonError};

use hookwell_config::{Livemode, Source};
use hookwell_ledger::{Error, Ledger};
use hookwell_model::EventFacts;

/// The sources that are known to have had a live event. The ledger may know of more.
#[derive(Default)]
pub(super) struct LiveSources(Mutex<HashSet<String>>);

impl LiveSources {
    fn known(&self) -> MutexGuard<'_, HashSet<String>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Whether the event has a mode, and its source is not yet known to be live. The ledger must then be asked.
    pub fn is_unsure_of(&self, event: &EventFacts) -> bool {
        event.livemode.is_some() && !self.known().contains(&event.source)
    }

    /// Tells the ledger of these sources, and learns of those that were live before.
    pub async fn exchange(&self, ledger: &Ledger, now_live: &[&str]) -> Result<(), Error> {
        let before = ledger.sources_live(now_live).await?;
        self.known().extend(before);
        Ok(())
    }

    pub fn note(&self, event: &EventFacts) {
        if event.livemode == Some(true) && self.is_unsure_of(event) {
            self.known().insert(event.source.clone());
        }
    }

    /// Why the event's mode is not the source's.
    pub fn objection(&self, source: &Source, event: &EventFacts) -> Option<String> {
        match (source.livemode, event.livemode?) {
            (Livemode::Only(wanted), mode) if wanted != mode => Some(format!("its `livemode` is {mode}")),
            (Livemode::LiveOnceSeen, false) if self.known().contains(&source.name) => Some(
                r#"it is a test event, and this source has had live ones; to perform both, write livemode = "both""#.to_owned(),
            ),
            _ => None,
        }
    }
}
