//! Hookwell's ingest service: verifies webhooks and has RabbitMQ confirm them before answering.

mod body;
mod delivery;
mod handler;
mod kept;
mod meters;
mod refusal;
mod rejections;
mod service;
mod tls;

pub use service::{Error, check_certificate, run};
