//! Several runs of a SQL effect in one transaction: all of them with their proofs, or none.

use std::time::Duration;

use futures_util::future::try_join_all;

use crate::runs::finish::{RUN_SUCCEED, columns};
use crate::target::{MARKER_FENCE, MARKER_INSERT, Proof};
use crate::{Attempt, Claimed, Commit, Error, Param, Target, Verdict};

/// What one run brings to a group.
pub struct Member {
    attempt: Attempt,
    params: Vec<Param>,
    idempotency_key: String,
    fence: Option<(String, i64)>,
}

pub enum GroupError {
    /// Nothing was committed. Alone, each run will find out whether the trouble was its own.
    RolledBack { slow: bool },
    /// The commit may have gone through.
    Unknown(Error),
}

impl Member {
    pub fn new(run: &Claimed, attempt: &Attempt, params: Vec<Param>) -> Self {
        let fence = run
            .turn
            .as_ref()
            .map(|turn| (turn.fence.clone(), turn.sequence));
        Self {
            attempt: attempt.clone(),
            params,
            idempotency_key: run.idempotency_key.clone(),
            fence,
        }
    }

    pub fn into_params(self) -> Vec<Param> {
        self.params
    }
}

impl Target {
    /// The statements are pipelined, and given up after `budget`. The commit may take `patience`.
    pub async fn commit_group(
        &self,
        statement: &str,
        members: &[&Member],
        budget: Duration,
        patience: Duration,
    ) -> Result<Commit, GroupError> {
        let slow = |_| GroupError::RolledBack { slow: true };
        let mut session = tokio::time::timeout(budget, self.session())
            .await
            .map_err(slow)?
            .map_err(|_| GroupError::RolledBack { slow: true })?;
        let write = async {
            let transaction = session.client.transaction().await?;
            let (budget, patience) = (budget.as_millis(), patience.as_millis().max(1));
            let limits = format!(
                "set local statement_timeout = {budget}; set local idle_in_transaction_session_timeout = {patience}"
            );
            let (statement, ()) = tokio::try_join!(
                transaction.prepare_cached(statement),
                transaction.batch_execute(&limits)
            )?;
            let writes = || {
                try_join_all(
                    members
                        .iter()
                        .map(|member| transaction.execute_raw(&statement, &member.params)),
                )
            };
            let proved = match &self.proof {
                Proof::Transition(schema) => {
                    let succeed = transaction
                        .prepare_cached(&schema.apply(RUN_SUCCEED))
                        .await?;
                    let results: Vec<_> = members
                        .iter()
                        .map(|member| (&member.attempt, Verdict::Processed))
                        .collect();
                    let columns = columns(&results);
                    writes().await?;
                    transaction
                        .execute(&succeed, &columns.each_ref().map(|column| &**column as _))
                        .await?
                        == members.len() as u64
                }
                Proof::Marker { .. } => {
                    let (mark, fence) = (
                        transaction.prepare_cached(MARKER_INSERT).await?,
                        transaction.prepare_cached(MARKER_FENCE).await?,
                    );
                    let marks = members
                        .iter()
                        .map(|member| transaction.execute_raw(&mark, [&member.idempotency_key]));
                    let fences = members.iter().filter_map(|member| member.fence.as_ref());
                    let fences = fences.map(async |(key, sequence)| {
                        transaction.execute(&fence, &[key, sequence]).await
                    });
                    let fresh = |counts: Vec<u64>| !counts.contains(&0);
                    fresh(try_join_all(marks).await?)
                        && writes().await.map(|_| true)?
                        && fresh(try_join_all(fences).await?)
                }
            };
            Ok::<_, tokio_postgres::Error>(proved.then_some(transaction))
        };
        // A connection that is not released is closed, which also ends whatever is still queued on it.
        let transaction = match tokio::time::timeout(budget, write).await.map_err(slow)? {
            Ok(Some(transaction)) => transaction,
            Ok(None) | Err(_) => return Err(GroupError::RolledBack { slow: false }),
        };
        match tokio::time::timeout(patience, transaction.commit()).await {
            Ok(Ok(())) => session.release(),
            Ok(Err(error))
                if error
                    .as_db_error()
                    .is_some_and(|db| db.severity() == "ERROR") =>
            {
                return Err(GroupError::RolledBack { slow: false });
            }
            Ok(Err(error)) => return Err(GroupError::Unknown(error.into())),
            Err(_) => return Err(GroupError::Unknown(Error::Timeout)),
        }
        Ok(if matches!(self.proof, Proof::Transition(_)) {
            Commit::Recorded
        } else {
            Commit::Marked
        })
    }
}
