//! Runs an effect's writes in the transaction that also proves its run done.

use hookwell_ledger::{Attempt, Commit, Error, Fault, Target, Work};
use tokio::time::{Instant, timeout_at};

use super::{Ended, Job};

/// What an effect writes.
pub(super) trait Writes: Sync {
    /// May note what it did in `attempt`.
    fn write(
        &self,
        work: &Work<'_>,
        attempt: &mut Attempt,
    ) -> impl Future<Output = Result<(), Ended>> + Send;
}

pub(super) async fn commit(
    target: &Target,
    job: &Job<'_>,
    attempt: &mut Attempt,
    writes: impl Writes,
) -> Result<Ended, Ended> {
    let late = || {
        Fault::new(
            "timeout",
            "the transaction did not finish within the effect's timeout",
        )
    };
    let mut session = timeout_at(job.deadline, target.session())
        .await
        .map_err(|_| Ended::error(late()))?
        .map_err(
            |error| match error.needs_an_operator() && target.markers().is_some() {
                true => Ended::deferred(error),
                false => refused(error),
            },
        )?;
    let written = timeout_at(job.deadline, async {
        let Some(work) = session
            .begin(job.run, job.deadline - Instant::now())
            .await
            .map_err(refused)?
        else {
            return Ok(Ended::processed());
        };
        writes.write(&work, attempt).await?;
        match work.commit(job.run, attempt).await {
            Ok(Commit::Marked) => Ok(Ended::processed()),
            Ok(Commit::Recorded) => Ok(Ended::recorded()),
            Ok(Commit::TakenOver) => Err(Ended::error(Fault::new(
                "taken over",
                "a later attempt has taken over",
            ))),
            // Without a word from the server, the commit may have gone through.
            Err(error) if error.code().is_none() => Err(Ended::unknown(fault(&error))),
            Err(error) => Err(refused(error)),
        }
    });
    match written.await.map_err(|_| Ended::unknown(late()))? {
        Ok(ended) => {
            session.release();
            Ok(ended)
        }
        Err(ended) => {
            drop(session);
            // If it was the markers that failed, and someone must mend them, the run is not to blame.
            match timeout_at(job.deadline, target.prepare()).await {
                Ok(Err(error @ Error::Markers { .. })) => Err(Ended::deferred(error)),
                _ => Err(ended),
            }
        }
    }
}

/// Class 22 is data that will never fit. A broken constraint may hold once another event has had its effect.
pub(super) fn refused(error: Error) -> Ended {
    match error.code() {
        Some(code) if code.starts_with("22") => Ended::gave_up(fault(&error)),
        _ if matches!(error, Error::Stale) => Ended::deferred(error),
        _ => Ended::error(fault(&error)),
    }
}

fn fault(error: &Error) -> Fault {
    match (error.code(), error.server_message()) {
        (Some(code), Some(message)) => Fault::new(
            format!("SQLSTATE {code}"),
            format!("{message} (SQLSTATE {code})"),
        ),
        _ => Fault::new("database unavailable", error),
    }
}
