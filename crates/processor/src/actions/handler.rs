//! Effects performed by a registered [`Handler`].

use std::collections::BTreeMap;
use std::panic::AssertUnwindSafe;
use std::sync::Arc;

use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use hookwell_ledger::{Attempt, Fault, Target, Work};

use super::transaction::{self, Writes};
use super::{Ended, Job};
use crate::{Call, Failure, Handler};

pub(crate) type Handlers = BTreeMap<String, Arc<dyn AnyHandler>>;

/// A [`Handler`] of whichever type.
pub(crate) trait AnyHandler: Send + Sync {
    fn call<'a>(&'a self, call: Call<'a>) -> BoxFuture<'a, Result<(), Failure>>;
}

impl<H: Handler> AnyHandler for H {
    fn call<'a>(&'a self, call: Call<'a>) -> BoxFuture<'a, Result<(), Failure>> {
        async move { self.handle(call).await }.boxed()
    }
}

pub(super) struct Rust {
    pub target: Target,
    pub handler: Arc<dyn AnyHandler>,
}

impl Rust {
    pub async fn perform(&self, job: &Job<'_>, attempt: &mut Attempt) -> Result<Ended, Ended> {
        transaction::commit(
            &self.target,
            job,
            attempt,
            Invocation {
                handler: &*self.handler,
                job,
            },
        )
        .await
    }
}

struct Invocation<'a> {
    handler: &'a dyn AnyHandler,
    job: &'a Job<'a>,
}

impl Writes for Invocation<'_> {
    async fn write(&self, work: &Work<'_>, _: &mut Attempt) -> Result<(), Ended> {
        let call = Call {
            scope: &self.job.scope,
            run: self.job.run,
            transaction: work.transaction(),
        };
        // After a panic the transaction is rolled back, so nothing half done is seen again.
        match AssertUnwindSafe(self.handler.call(call))
            .catch_unwind()
            .await
        {
            Ok(Ok(())) => work.review().await.map_err(transaction::refused),
            Ok(Err(failure)) => Err(*failure.0),
            Err(panic) => {
                let message = panic
                    .downcast_ref::<String>()
                    .map(String::as_str)
                    .or_else(|| panic.downcast_ref().copied());
                Err(Ended::error(Fault::new(
                    "the handler panicked",
                    format!("the handler panicked: {}", message.unwrap_or("no message")),
                )))
            }
        }
    }
}
