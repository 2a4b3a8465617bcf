//! A configured effect, ready to be performed.

use std::sync::Arc;
use std::time::Duration;

use hookwell_config::{Config, Rate};
use hookwell_destinations::Destination;
use hookwell_ledger::{Limits, Registered};
use hookwell_model::EffectId;

use crate::progress::Progress;

/// A lease outlasts its attempt by the time it takes to claim and to record.
const LEASE_MARGIN: Duration = Duration::from_secs(5);
const MAX_SLOTS: u32 = 1024;

/// The effects of one config.
pub(crate) type Effects = Arc<[Arc<Effect>]>;

pub(crate) struct Effect {
    pub name: Arc<str>,
    pub config: hookwell_config::Effect,
    pub registered: Registered,
    pub destination: Box<dyn Destination>,
    pub limits: Limits,
    /// The effect that its `after` names.
    pub prerequisite: Option<EffectId>,
    /// Some effect's `after` names it.
    pub has_dependants: bool,
    pub progress: Progress,
}

impl Effect {
    /// `registered` and `destinations` are in the order of the config's effects.
    pub fn all(
        config: &Config,
        registered: &[Registered],
        destinations: Vec<Box<dyn Destination>>,
    ) -> Effects {
        let effects = || config.effects.values().zip(registered);
        let id_of = |name: &str| {
            effects()
                .find(|(effect, _)| effect.name == name)
                .map(|(_, registered)| registered.id)
        };
        let all = effects()
            .zip(destinations)
            .map(|((effect, registered), destination)| Self {
                name: effect.name.as_str().into(),
                config: effect.clone(),
                registered: registered.clone(),
                destination,
                limits: limits(effect),
                prerequisite: awaited(effect).and_then(id_of),
                has_dependants: config
                    .effects
                    .values()
                    .any(|other| awaited(other) == Some(&effect.name)),
                progress: Progress::default(),
            });
        all.map(Arc::new).collect()
    }

    pub fn id(&self) -> EffectId {
        self.registered.id
    }

    /// A renamed effect keeps the queue of its first name.
    pub fn queue(&self) -> &str {
        &self.registered.first_name
    }

    /// The most attempts at a time on this replica.
    pub fn slots(&self) -> usize {
        fixed_slots(&self.config).unwrap_or_else(|| self.destination.slots())
    }

    /// How many of its slots it can make use of just now.
    pub fn window(&self) -> usize {
        fixed_slots(&self.config).unwrap_or_else(|| self.destination.window())
    }

    /// Wakes share a message, which spares the broker most of its work. Under a limit they do not, or one replica
    /// would hold runs that another could start.
    pub fn wakes_per_message(&self) -> usize {
        if self.config.concurrency.is_some() || self.config.rate.is_some() {
            1
        } else {
            32
        }
    }

    /// Whether an object's runs go one at a time.
    pub fn takes_turns(&self) -> bool {
        self.config.latest_only.is_some() || self.config.fetch.is_some()
    }
}

/// The slots that the effect's `concurrency` asks for.
pub(crate) fn fixed_slots(effect: &hookwell_config::Effect) -> Option<usize> {
    effect
        .concurrency
        .map(|limit| limit.min(MAX_SLOTS) as usize)
}

fn awaited(effect: &hookwell_config::Effect) -> Option<&str> {
    Some(&effect.after.as_ref()?.effect)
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
