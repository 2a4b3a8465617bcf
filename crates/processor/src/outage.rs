//! Sits out an outage of the ledger or the broker without spinning or dropping work.

use std::fmt::Display;

use hookwell_broker::Backoff;

/// Tries until it works. The caller keeps its messages unacked meanwhile.
pub(crate) async fn persist<T, E: Display, F: Future<Output = Result<T, E>>>(
    what: &str,
    mut work: impl FnMut() -> F,
) -> T {
    let mut outage = Outage::new(what);
    loop {
        let cause = match work().await {
            Ok(done) => return done,
            Err(error) => error.to_string(),
        };
        outage.wait(cause).await;
    }
}

/// A run of failures of one task, logged once per cause.
pub(crate) struct Outage<'a> {
    what: &'a str,
    backoff: Option<Backoff>,
    cause: String,
}

impl<'a> Outage<'a> {
    pub(crate) fn new(what: &'a str) -> Self {
        Self {
            what,
            backoff: None,
            cause: String::new(),
        }
    }

    pub(crate) async fn wait(&mut self, cause: String) {
        if cause != self.cause {
            tracing::warn!(error = cause, "cannot {}; trying again", self.what);
            self.cause = cause;
        }
        self.backoff.get_or_insert_with(Backoff::new).wait().await;
    }
}

/// Like [`persist`], but gives up on an error that another try cannot mend.
pub(crate) async fn persist_unless_final<
    T,
    F: Future<Output = Result<T, hookwell_ledger::Error>>,
>(
    what: &str,
    work: impl Fn() -> F,
) -> Result<T, hookwell_ledger::Error> {
    let sort = || async {
        match work().await {
            Err(outage) if !outage.is_final() => Err(outage),
            done_or_refused => Ok(done_or_refused),
        }
    };
    persist(what, sort).await
}
