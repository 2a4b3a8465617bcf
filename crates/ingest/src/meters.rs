//! Ingest's metrics. Labels are configured names and fixed words, so a sender cannot mint them.

use std::sync::Arc;
use std::time::Duration;

use opentelemetry::KeyValue;
use opentelemetry::metrics::{Counter, Histogram, Meter};

pub(crate) struct Meters {
    answered: Counter<u64>,
    rejected: Counter<u64>,
    verified: Counter<u64>,
    confirm: Histogram<f64>,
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
            answered: counter(
                "hookwell.ingest.accepted",
                "Requests that got 2xx: confirmed, a handshake, or an unwanted type",
            ),
            rejected: counter(
                "hookwell.ingest.rejected",
                "Requests that did not get 2xx, by cause",
            ),
            verified: counter(
                "hookwell.ingest.verified",
                "Deliveries, by the secret that their signature matched",
            ),
            confirm: (meter
                .f64_histogram("hookwell.ingest.confirm.duration")
                .with_unit("s"))
            .with_description("Time from publishing a delivery to the broker's confirm")
            .with_boundaries(hookwell_telemetry::SECONDS_BUCKETS.into())
            .build(),
        }
    }

    pub fn accepted(&self, source: &Arc<str>, result: &'static str) {
        self.answered.add(
            1,
            &[
                KeyValue::new("result", result),
                KeyValue::new("source", source.clone()),
            ],
        );
    }

    pub fn rejected(&self, source: Option<&Arc<str>>, cause: &'static str) {
        self.rejected.add(
            1,
            &[
                KeyValue::new("cause", cause),
                KeyValue::new("source", source.cloned().unwrap_or_default()),
            ],
        );
    }

    pub fn verified(&self, secret: &[KeyValue]) {
        self.verified.add(1, secret);
    }

    pub fn confirmed(&self, after: Duration) {
        self.confirm.record(after.as_secs_f64(), &[]);
    }
}
