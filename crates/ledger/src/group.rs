//! Several runs of a SQL effect in one transaction: all of them with their proofs, or none.

use std::time::Duration;

use futures_util::future::try_join_all;
use tokio_postgres::types::ToSql;

use crate::target::Proof;
use crate::{Attempt, Claimed, Commit, Error, Param, Target, Work, markers};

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
    /// Gives each member's count of rows. With `rows_required`, a count of none rolls all back.
    pub async fn commit_group(
        &self,
        statement: &str,
        rows_required: bool,
        members: &[&Member],
        budget: Duration,
        patience: Duration,
    ) -> Result<(Commit, Vec<u64>), GroupError> {
        let slow = |_| GroupError::RolledBack { slow: true };
        let mut session = tokio::time::timeout(budget, self.session())
            .await
            .map_err(slow)?
            .map_err(|_| GroupError::RolledBack { slow: true })?;
        let write = async {
            let work = session.open(budget, patience).await?;
            let counts = self.write(&work, statement, members).await?;
            Ok::<_, Error>(counts.map(|counts| (work, counts)))
        };
        // A connection that is not released is closed, which also ends whatever is still queued on it.
        let (work, counts) = match tokio::time::timeout(budget, write).await.map_err(slow)? {
            Ok(Some((work, counts))) if !(rows_required && counts.contains(&0)) => (work, counts),
            _ => return Err(GroupError::RolledBack { slow: false }),
        };
        let commit = match tokio::time::timeout(patience, work.end()).await {
            Ok(Ok(commit)) => commit,
            Ok(Err(Error::Postgres(error)))
                if error
                    .as_db_error()
                    .is_some_and(|db| db.severity() == "ERROR") =>
            {
                return Err(GroupError::RolledBack { slow: false });
            }
            Ok(Err(error)) => return Err(GroupError::Unknown(error)),
            Err(_) => return Err(GroupError::Unknown(Error::Timeout)),
        };
        session.release();
        Ok((commit, counts))
    }

    /// Writes the members and their proofs. None if some member is done already, or has been taken over.
    async fn write(
        &self,
        work: &Work<'_>,
        statement: &str,
        members: &[&Member],
    ) -> Result<Option<Vec<u64>>, Error> {
        let writes = async {
            let statement = work.prepare(statement).await?;
            let writes = members
                .iter()
                .map(|member| work.transaction().execute_raw(&statement, &member.params));
            Ok::<_, Error>(try_join_all(writes).await?)
        };
        if let Proof::Transition(schema) = &self.proof {
            let counts = writes.await?;
            let attempts: Vec<_> = (members.iter().zip(&counts))
                .map(|(member, rows)| Attempt {
                    rows: Some(*rows),
                    ..member.attempt.clone()
                })
                .collect();
            let current = work.succeed(schema, &Vec::from_iter(&attempts)).await?;
            return Ok(current.then_some(counts));
        }
        let keys: Vec<[&(dyn ToSql + Sync); 1]> = members
            .iter()
            .map(|member| [&member.idempotency_key as _])
            .collect();
        if !work.mark(markers::INSERT, &keys).await? {
            return Ok(None);
        }
        let counts = writes.await?;
        let fences: Vec<[&(dyn ToSql + Sync); 2]> =
            (members.iter().filter_map(|member| member.fence.as_ref()))
                .map(|(key, sequence)| [key as _, sequence as _])
                .collect();
        Ok(work.mark(markers::FENCE, &fences).await?.then_some(counts))
    }
}
