//! SQL effects: one statement, with bound parameters.

use std::sync::Arc;

use hookwell_config::Expression;
use hookwell_ledger::{Attempt, Member, Param, Target, Work};
use tokio::sync::Semaphore;

use super::grouping::Grouping;
use super::transaction::{self, Writes};
use super::{Ended, Job};

pub(super) struct Sql {
    target: Arc<Target>,
    pub grouping: Grouping,
    /// When a group falls apart, there are more runs than connections.
    connections: Semaphore,
    statement: String,
    params: Vec<Expression>,
}

impl Sql {
    pub fn new(sql: &hookwell_config::Sql, target: Target, connections: usize) -> Self {
        let target = Arc::new(target);
        Self {
            grouping: Grouping::start(target.clone(), sql.statement.clone()),
            target,
            connections: Semaphore::new(connections),
            statement: sql.statement.clone(),
            params: sql.params.clone(),
        }
    }

    pub async fn perform(&self, job: &Job<'_>, attempt: &Attempt) -> Result<Ended, Ended> {
        let params = job.params(&self.params)?;
        let params = match self
            .grouping
            .join(Member::new(job.run, attempt, params), job.deadline)
            .await
        {
            Ok(ended) => return Ok(ended),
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
            },
        ))
        .await
    }
}

struct Statement<'a> {
    text: &'a str,
    params: Vec<Param>,
}

impl Writes for Statement<'_> {
    async fn write(&self, work: &Work<'_>) -> Result<(), Ended> {
        work.execute(self.text, &self.params)
            .await
            .map_err(transaction::refused)
    }
}
