//! Black-box tests: the real binaries, on a real RabbitMQ and Postgres. One module per topic.
#![cfg(test)]

mod admin;
mod after;
mod bodies;
mod changes;
mod check;
mod cli;
mod common;
mod console;
mod crashes;
mod duplicates;
mod fetch;
mod handlers;
mod http_effects;
mod incidents;
mod lifecycles;
mod limits;
mod order;
mod ordering_page;
mod outages;
mod providers;
mod reconcile;
mod reload;
mod replays;
mod retention;
mod retries;
mod routing;
mod secrecy;
mod signatures;
mod sql_effects;
mod stack;
mod statuses;
mod tls;
mod vectors;
