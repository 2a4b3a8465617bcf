//! Evaluates an attempt's expressions.

use hookwell_config::Expression;
use hookwell_ledger::Param;

use super::{Ended, Job};
use crate::route::in_setting;

/// An expression's budget grows with its event. Up to this size, it is spent in a few milliseconds.
const SMALL_EVENT: usize = 32 * 1024;

impl Job<'_> {
    /// Does work that reads the payload. For a large event, the thread's other tasks move elsewhere first.
    pub fn evaluate<T>(&self, work: impl FnOnce() -> T) -> T {
        if self.scope.size() <= SMALL_EVENT {
            work()
        } else {
            tokio::task::block_in_place(work)
        }
    }

    /// The values that a SQL effect binds.
    pub(super) fn params(&self, params: &[Expression]) -> Result<Vec<Param>, Ended> {
        let bind = |param: &Expression| {
            param
                .eval_param(&self.scope)
                .map(|value| Param::new(value.json, value.is_text))
        };
        let bound = self.evaluate(|| params.iter().map(bind).collect::<Result<_, _>>());
        bound
            .map_err(in_setting("sql.params"))
            .map_err(Ended::gave_up)
    }
}
