//! Verifies, identifies and signs webhooks for Hookwell. Pure: no I/O and no clock.
//!
//! Ingest asks a [`Provider`], in this order: [`methods`](Provider::methods),
//! [`handshake`](Provider::handshake), [`verify`](Provider::verify),
//! [`identify`](Provider::identify), [`keep`](Provider::keep) and
//! [`acknowledgement`](Provider::acknowledgement).

mod api;
mod event;
mod github;
mod headers;
mod json;
mod key;
mod payload;
mod provider;
mod request;
mod samples;
mod scheme;
mod standard;
mod stripe;
mod stripe_objects;
mod text;
mod verify;

pub use api::ApiPreset;
pub use event::{Event, Lifecycle, Unreadable};
pub use headers::Headers;
pub use key::{Key, KeyError, KeyOptions};
pub use payload::json as parse_json;
pub use provider::Provider;
pub use request::{Answer, Request};
pub use samples::Sample;
pub use scheme::Defaults;
pub use text::{digest, safe_text};
pub use verify::Rejection;

#[cfg(test)]
mod tests;
