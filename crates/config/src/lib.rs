//! Hookwell's config file, secrets and expressions.
//!
//! Loading checks everything that the file itself holds. A [`Secret`] is read only when a service
//! asks for it, so each service needs only its own.

mod alert;
mod api;
mod check;
mod config;
mod custom;
mod drill;
mod effect;
mod error;
mod expression;
mod http_action;
mod limits;
mod list;
mod masks;
mod node;
mod order;
mod patterns;
mod reconcile;
mod retention;
mod schema;
mod secret;
mod services;
mod source;
mod sql_action;
mod stamps;
mod units;
mod warnings;

pub use alert::{Alert, Channel, Impact};
pub use api::{Accounts, Api, Credential};
pub use check::Check;
pub use config::Config;
pub use drill::{Drill, StateProbe};
pub use effect::{Action, Effect, Handler, Retry};
pub use error::{Error, Place};
pub use expression::{
    EvalError, Evaluated, EventFields, Expression, Scope, SyntaxError, Template, UrlTemplate,
};
pub use http_action::{Header, Http, Sign};
pub use limits::{Breaker, Rate};
pub use list::{Field, List, Next};
pub use masks::{Masks, basic_credentials};
pub use order::{After, Fetch, LatestOnly};
pub use patterns::Patterns;
pub use reconcile::{EventList, Log, Reconcile, TimeFormat};
pub use retention::Retention;
pub use schema::SCHEMA;
pub use secret::Secret;
pub use services::{Admin, Broker, Database, Ingest, Listen, Processor, Tls};
pub use source::{Livemode, Source, SourceSecret};
pub use sql_action::*;
pub use stamps::Stamps;
pub use warnings::Warning;

#[cfg(test)]
mod tests;
