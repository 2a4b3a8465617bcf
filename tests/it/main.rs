//! Black-box tests: the real binaries, on a real RabbitMQ and Postgres. One module per topic.
#![cfg(test)]

mod stack;
