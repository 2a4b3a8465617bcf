//! Several runs of a SQL effect in one transaction: all of them with their proofs, or none.

use std::time::Duration;

use futures_util::future::try_join_all;
use hookwell_postgres::Param;

use super::proof::{Commit, Work, Written};
use super::session::Target;
use crate::connection::column;
use crate::{Attempt, Claimed, Error, Turn};

/// What one run brings to a group.
pub struct Member {
    attempt: Attempt,
    params: Vec<Param>,
    idempotency_key: String,
    turn: Option<Turn>,
}

pub enum GroupError {
    /// Nothing was committed. Each run should be tried alone, which shows whether it caused the failure.
    RolledBack { slow: bool },
    /// The commit may have gone through.
    Unknown(Error),
}

impl Member {
    pub fn new(run: &Claimed, attempt: &Attempt, params: Vec<Param>) -> Self {
        Self {
            attempt: attempt.clone(),
            params,
            idempotency_key: run.idempotency_key.clone(),
            turn: run.turn.clone(),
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
            let counts = write_all(&work, statement, members).await?;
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
}

/// Writes the members with their proofs, and gives their counts of rows. None if one is done already or taken over.
async fn write_all(
    work: &Work<'_>,
    statement: &str,
    members: &[&Member],
) -> Result<Option<Vec<u64>>, Error> {
    let keys = column(members, |member| &member.idempotency_key);
    if !work.reserve(&keys).await? {
        return Ok(None);
    }
    let statement = work.prepare(statement).await?;
    let writes = members
        .iter()
        .map(|member| work.transaction().execute_raw(&statement, &member.params));
    let counts = try_join_all(writes).await?;
    let written: Vec<_> = (members.iter().zip(&counts))
        .map(|(member, rows)| Written {
            attempt: &member.attempt,
            rows: Some(*rows),
            turn: member.turn.as_ref(),
        })
        .collect();
    Ok(work.prove(&written).await?.then_some(counts))
}
