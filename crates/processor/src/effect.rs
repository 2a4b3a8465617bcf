//! A configured effect, ready to be performed.

use std::sync::Arc;
use std::time::Duration;

use hookwell_ledger::Registered;
use tokio::sync::Semaphore;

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
    /// Attempts at a time on this replica.
    pub slots: usize,
    pub large_bodies: Semaphore,
    pub progress: Progress,
}

impl Effect {
    pub fn new(config: hookwell_config::Effect, registered: Registered, action: Action) -> Self {
        Self {
            name: config.name.as_str().into(),
            slots: crate::actions::slots(&config),
            config,
            registered,
            action,
            large_bodies: Semaphore::new(LARGE_BODY_BYTES as usize),
            progress: Progress::default(),
        }
    }

    pub fn queue(&self) -> &str {
        &self.registered.first_name
    }

    pub fn lease(&self) -> Duration {
        self.config.timeout + LEASE_MARGIN
    }
}
