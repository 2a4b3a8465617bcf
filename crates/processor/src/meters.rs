//! The processor's metrics. Labels come from the config or from fixed words, never from a sender.

use hookwell_ledger::Outcome;
use opentelemetry::KeyValue;
use opentelemetry::metrics::{Counter, Meter};

use crate::effect::Effect;

pub(crate) struct Meters {
    events: Counter<u64>,
    attempts: Counter<u64>,
}

impl Meters {
    pub fn new(meter: &Meter) -> Self {
        let counter = |name, description| {
            meter
                .u64_counter(name)
                .with_description(description)
                .build()
        };
        Self {
            events: counter(
                "hookwell.intake.events",
                "Events that intake took, by whether they were new or duplicates",
            ),
            attempts: counter("hookwell.attempts", "Attempts, by effect and outcome"),
        }
    }

    pub fn stored(&self, new: usize, duplicates: usize) {
        self.events
            .add(new as u64, &[KeyValue::new("result", "new")]);
        self.events
            .add(duplicates as u64, &[KeyValue::new("result", "duplicate")]);
    }

    pub fn attempted(&self, effect: &Effect, outcome: Outcome) {
        self.attempts.add(
            1,
            &[
                KeyValue::new("effect", effect.name.clone()),
                KeyValue::new("outcome", outcome.as_str()),
            ],
        );
    }
}
