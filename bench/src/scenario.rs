//! What is measured. A scenario is one entry here.

pub struct Scenario {
    pub name: &'static str,
    pub about: &'static str,
    /// The config's effects. `{destination}` stands for the counting destination's URL.
    pub effects: &'static str,
    pub clock: Clock,
    /// The least acceptable rate, as a multiple of the baseline's.
    pub target: f64,
}

/// When a scenario's clock stops.
#[derive(Clone, Copy, PartialEq)]
pub enum Clock {
    /// At the last answer. The processor starts only then, so that the books can be checked.
    Accepted,
    /// When the last run is recorded as processed.
    Processed,
}

const HTTP_EFFECT: &str = r#"
[effects.app]
source = "stripe"
http = { url = "{destination}", signing_secret = "whsec_YmVuY2htYXJrLXNpZ25pbmctc2VjcmV0LTAwMDE=" }
"#;

pub const SCENARIOS: &[Scenario] = &[
    Scenario {
        name: "accept",
        about: "verify, publish, await the confirm, answer; processor stopped",
        effects: HTTP_EFFECT,
        clock: Clock::Accepted,
        target: 2.0,
    },
    Scenario {
        name: "http",
        about: "the whole way to a signed HTTP call, recorded as processed",
        effects: HTTP_EFFECT,
        clock: Clock::Processed,
        target: 0.5,
    },
];
