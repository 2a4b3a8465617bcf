//! Sits out an outage of the ledger or the broker without spinning or dropping work.

use std::fmt::Display;

use hookwell_broker::Backoff;

/// Tries until it works. The caller keeps its messages unacked meanwhile.
pub async fn persist<T, E: Display, F: Future<Output = Result<T, E>>>(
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

/// Like [`persist`], but returns an error for which `is_final` is true.
pub async fn persist_unless<T, E: Display, F: Future<Output = Result<T, E>>>(
    is_final: fn(&E) -> bool,
    what: &str,
    work: impl Fn() -> F,
) -> Result<T, E> {
    let sort = || async {
        match work().await {
            Err(outage) if !is_final(&outage) => Err(outage),
            done_or_refused => Ok(done_or_refused),
        }
    };
    persist(what, sort).await
}

/// Backs off between one task's failures, and logs each new cause once.
pub struct Outage<'a> {
    what: &'a str,
    backoff: Option<Backoff>,
    cause: String,
}

impl<'a> Outage<'a> {
    pub fn new(what: &'a str) -> Self {
        Self {
            what,
            backoff: None,
            cause: String::new(),
        }
    }

    pub async fn wait(&mut self, cause: String) {
        if cause != self.cause {
            tracing::warn!(error = cause, "cannot {}; trying again", self.what);
            self.cause = cause;
        }
        self.backoff.get_or_insert_with(Backoff::new).wait().await;
    }
}
