//! Holds an effect back, under an incident, while its database cannot be used until someone acts.

use hookwell_ledger::Ledger;

use crate::effect::Effect;

#[derive(Default)]
pub(super) struct Blockage {
    blocked: bool,
    /// This worker has told the ledger that the effect works again.
    cleared: bool,
}

impl Blockage {
    /// Whether the effect is blocked. A database that is only away changes nothing: attempts find that out, and are retried.
    pub async fn holds(&mut self, ledger: &Ledger, effect: &Effect) -> bool {
        let prepared = match effect.destination.target() {
            Some(target) => Box::pin(target.prepare()).await,
            None => Ok(()),
        };
        match prepared {
            Ok(()) => {
                self.blocked = false;
                self.cleared =
                    self.cleared || ledger.effect_unblocked(&effect.registered).await.is_ok();
            }
            Err(error) if error.needs_an_operator() => {
                if !self.blocked {
                    tracing::error!(effect = &*effect.name, %error, "the effect is blocked");
                }
                (self.blocked, self.cleared) = (true, false);
                // If the ledger is away, the next look tells it.
                let _ = ledger
                    .effect_blocked(&effect.registered, &error.to_string())
                    .await;
            }
            Err(_) => {}
        }
        self.blocked
    }
}
