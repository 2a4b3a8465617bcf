//! Hookwell's config file, secrets and expressions.
//!
//! Loading checks everything that the file itself holds. A [`Secret`] is read only when a service
//! asks for it, so each service needs only its own.

mod api;
mod check;
mod config;
mod effect;
mod error;
mod expression;
mod http_action;
mod limits;
mod list;
mod node;
mod order;
mod patterns;
mod reconcile;
mod secret;
mod services;
mod source;
mod units;
mod warnings;

pub use api::{Accounts, Api, Credential};
pub use check::Check;
pub use config::Config;
pub use effect::{Action, Effect, Handler, Retry, Sql, SqlDatabase};
pub use error::{Error, Place};
pub use expression::{
    EvalError, EventFields, Expression, Scope, SyntaxError, Template, UrlTemplate,
};
pub use http_action::{Header, Http, Sign};
pub use limits::{Breaker, Rate};
pub use list::{Field, List, Next};
pub use order::{After, Fetch, LatestOnly};
pub use patterns::Patterns;
pub use reconcile::{EventList, Log, Reconcile, TimeFormat};
pub use secret::Secret;
pub use services::{Admin, Broker, Database, Ingest, Listen, Processor};
pub use source::{Source, SourceSecret};
pub use warnings::Warning;

#[cfg(test)]
mod tests;
