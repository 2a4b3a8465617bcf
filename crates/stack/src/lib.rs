//! Starts a private RabbitMQ and Postgres for Hookwell's dev mode, tests and benchmarks.
