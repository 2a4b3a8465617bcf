//! SQL effects: one statement, with bound parameters.

use std::sync::Arc;

use hookwell_config::{Expression, NoRows};
use hookwell_ledger::{Attempt, Fault, Member, Param, Target, Work};
use tokio::sync::Semaphore;

use super::grouping::Grouping;
use super::transaction::{self, Writes};
use super::{Ended, Job};

pub(super) struct Sql {
    pub target: Arc<Target>,
    pub grouping: Grouping,
    /// When a group falls apart, there are more runs than connections.
    connections: Semaphore,
    statement: String,
    params: Vec<Expression>,
    no_rows: NoRows,
}

impl Sql {
    pub fn new(sql: &hookwell_config::Sql, target: Target, connections: usize) -> Self {
        let target = Arc::new(target);
        Self {
            grouping: Grouping::start(
                target.clone(),
                sql.statement.clone(),
                sql.no_rows != NoRows::Ok,
            ),
            target,
            connections: Semaphore::new(connections),
            statement: sql.statement.clone(),
            params: sql.params.clone(),
            no_rows: sql.no_rows,
        }
    }

    pub async fn perform(&self, job: &Job<'_>, attempt: &mut Attempt) -> Result<Ended, Ended> {
        let params = job.params(&self.params)?;
        let params = match self
            .grouping
            .join(Member::new(job.run, attempt, params), job.deadline)
            .await
        {
            Ok((ended, rows)) => {
                attempt.rows = rows;
                return Ok(ended);
            }
            Err(alone) => alone.into_params(),
        };
        let _connection = super::share(&self.connections, 1, job.deadline).await?;
        Box::pin(transaction::commit(
            &self.target,
            job,
            attempt,
            Statement {
                text: &self.statement,
                params,
                no_rows: self.no_rows,
            },
        ))
        .await
    }
}

struct Statement<'a> {
    text: &'a str,
    params: Vec<Param>,
    no_rows: NoRows,
}

impl Writes for Statement<'_> {
    async fn write(&self, work: &Work<'_>, attempt: &mut Attempt) -> Result<(), Ended> {
        let rows = work
            .execute(self.text, &self.params)
            .await
            .map_err(transaction::refused)?;
        attempt.rows = Some(rows);
        let fault = |cause: &str| Fault::new(cause, cause);
        match (rows, self.no_rows) {
            (0, NoRows::Fail) => Err(Ended::gave_up(fault(
                r#"the statement changed no row; write `sql.no_rows = "retry"` if the row may come later, or `sql.no_rows = "ok"` if that is as meant"#,
            ))),
            (0, NoRows::Retry) => Err(Ended::error(fault(
                r#"the statement changed no row, and `sql.no_rows` is "retry""#,
            ))),
            _ => Ok(()),
        }
    }
}
