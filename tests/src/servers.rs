//! The RabbitMQ and Postgres that tests share. Their watchdogs stop them when the tests end.

use std::sync::OnceLock;

use hookwell_stack::{Error, Location, Postgres, RabbitMq};

pub(crate) fn shared_amqp_url() -> String {
    static SERVER: OnceLock<Result<RabbitMq, Error>> = OnceLock::new();
    std::env::var("HOOKWELL_TEST_AMQP_URL").unwrap_or_else(|_| {
        let server = SERVER.get_or_init(|| RabbitMq::start(&Location::Temporary));
        must(server.as_ref()).url()
    })
}

pub(crate) fn shared_database_url() -> String {
    static SERVER: OnceLock<Result<Postgres, Error>> = OnceLock::new();
    std::env::var("HOOKWELL_TEST_DATABASE_URL").unwrap_or_else(|_| {
        let server = SERVER.get_or_init(|| Postgres::start(&Location::Temporary));
        must(server.as_ref()).url()
    })
}

pub(crate) fn must<T>(result: Result<T, impl std::fmt::Display>) -> T {
    result.unwrap_or_else(|error| panic!("{error}"))
}

/// Keeps a blocking call off the test's thread, which also serves its destinations.
pub(crate) async fn blocking<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> T {
    must(tokio::task::spawn_blocking(work).await)
}
