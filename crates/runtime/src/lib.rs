//! What Hookwell's services share to be operated: logs, metrics, health endpoints, error responses,
//! traces, reloading and the stop signal.

mod error;
mod listen;
mod logs;
mod metrics;
mod ops;
mod otlp;
mod problem;
mod reload;
mod signal;
mod spans;
mod trace;
mod unread;

pub use error::Error;
pub use listen::listen;
pub use logs::{Logs, init_logs};
pub use metrics::{Metrics, SECONDS_BUCKETS};
pub use ops::OpsServer;
pub use problem::problem;
pub use reload::Reloader;
pub use signal::shutdown_on_signal;
pub use spans::{Span, Traces, links, messaging};
pub use trace::TraceParent;
pub use unread::{close_if_unread, close_unread};
