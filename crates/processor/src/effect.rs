//! A configured effect, ready to be performed.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::time::Duration;

use hookwell_config::{Config, Masks, Rate};
use hookwell_ledger::{EffectId, Limits, Registered};
use tokio::sync::{Notify, Semaphore};

use crate::actions::Action;
use crate::worker::Progress;

/// How much of bodies too large to travel with their claim an effect holds at once.
pub(crate) const LARGE_BODY_BYTES: u32 = 64 * 1024 * 1024;

/// A lease outlasts its attempt by the time it takes to claim and to record.
const LEASE_MARGIN: Duration = Duration::from_secs(5);

pub(crate) struct Effect {
    pub name: Arc<str>,
    pub config: hookwell_config::Effect,
    pub registered: Registered,
    pub action: Action,
    pub limits: Limits,
    pub masks: Masks,
    /// The effect that its `after` names.
    pub prerequisite: Option<EffectId>,
    /// Some effect's `after` names it.
    pub has_dependants: bool,
    /// Attempts at a time on this replica.
    pub slots: usize,
    pub large_bodies: Semaphore,
    pub progress: Progress,
    /// The breaker has a count that the next success must reset.
    pub failing: AtomicBool,
    /// Told when attempts have been recorded, which may make room under the limits.
    pub recorded: Notify,
}

impl Effect {
    /// `registered` and `actions` are in the order of the config's effects.
    pub fn all(config: &Config, registered: &[Registered], actions: Vec<Action>) -> Vec<Arc<Self>> {
        let effects = || config.effects.values().zip(registered);
        let awaited = |effect: &hookwell_config::Effect| {
            effect.after.as_ref().map(|after| after.effect.clone())
        };
        let id_of = |name: String| {
            effects()
                .find(|(effect, _)| effect.name == name)
                .map(|(_, registered)| registered.id)
        };
        let masks = config.masks();
        let all = effects()
            .zip(actions)
            .map(|((effect, registered), action)| Self {
                name: effect.name.as_str().into(),
                config: effect.clone(),
                registered: registered.clone(),
                action,
                limits: limits(effect),
                masks: masks.clone(),
                prerequisite: awaited(effect).and_then(id_of),
                has_dependants: config
                    .effects
                    .values()
                    .filter_map(awaited)
                    .any(|name| name == effect.name),
                slots: crate::actions::slots(effect),
                large_bodies: Semaphore::new(LARGE_BODY_BYTES as usize),
                progress: Progress::default(),
                failing: AtomicBool::new(false),
                recorded: Notify::new(),
            });
        all.map(Arc::new).collect()
    }

    pub fn queue(&self) -> &str {
        &self.registered.first_name
    }

    /// Sharing spares the broker most of its work. An effect under a limit is slow anyway, and one replica must not hoard its runs.
    pub fn wakes_per_message(&self) -> usize {
        if self.config.concurrency.is_some() || self.config.rate.is_some() {
            1
        } else {
            32
        }
    }

    pub fn takes_turns(&self) -> bool {
        self.config.latest_only.is_some() || self.config.fetch.is_some()
    }
}

fn limits(effect: &hookwell_config::Effect) -> Limits {
    Limits {
        lease: effect.timeout + LEASE_MARGIN,
        concurrency: effect.concurrency,
        spacing: effect.rate.map(spacing),
        breaker: effect.breaker.map(|breaker| (breaker.after, breaker.probe)),
        after_timeout: effect
            .after
            .as_ref()
            .map(|after| after.timeout)
            .unwrap_or_default(),
    }
}

/// A tenth wider than the rate asks, so that requests which bunch up on their way still arrive within it.
fn spacing(rate: Rate) -> Duration {
    rate.period.mul_f64(1.1) / rate.count
}
