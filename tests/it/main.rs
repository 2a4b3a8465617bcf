//! Black-box tests: the real binaries, on a real RabbitMQ and Postgres. One module per topic.
#![cfg(test)]

mod admin;
mod after;
mod bodies;
mod changes;
mod cli;
mod common;
mod crashes;
mod duplicates;
mod fetch;
mod handlers;
mod http_effects;
mod lifecycles;
mod limits;
mod order;
mod ordering_page;
mod outages;
mod reconcile;
mod retries;
mod routing;
mod signatures;
mod sql_effects;
mod stack;
mod statuses;
