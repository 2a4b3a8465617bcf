//! Black-box tests: the real binaries, on a real RabbitMQ and Postgres. One module per topic.
#![cfg(test)]

mod admin;
mod bodies;
mod cli;
mod common;
mod crashes;
mod duplicates;
mod http_effects;
mod outages;
mod retries;
mod routing;
mod signatures;
mod sql_effects;
mod stack;
mod statuses;
