//! Holds an effect back, under an incident, while its database cannot be used until someone acts.

use crate::context::Context;
use crate::effect::Effect;

#[derive(Default)]
pub(super) struct Blockage {
    blocked: bool,
    /// The ledger has been told that the effect works, by this worker and since it last did not.
    cleared: bool,
}

impl Blockage {
    /// A database that is only away changes nothing: attempts find that out, and are retried.
    pub async fn holds(&mut self, cx: &Context, effect: &Effect) -> bool {
        let prepared = match effect.action.target() {
            Some(target) => Box::pin(target.prepare()).await,
            None => Ok(()),
        };
        match prepared {
            Ok(()) => {
                self.blocked = false;
                self.cleared =
                    self.cleared || cx.ledger.effect_unblocked(&effect.registered).await.is_ok();
            }
            Err(error) if error.needs_an_operator() => {
                if !self.blocked {
                    tracing::error!(effect = &*effect.name, %error, "the effect is blocked");
                }
                (self.blocked, self.cleared) = (true, false);
                // If the ledger is away, the next look tells it.
                let _ = cx
                    .ledger
                    .effect_blocked(&effect.registered, &error.to_string())
                    .await;
            }
            Err(_) => {}
        }
        self.blocked
    }
}
