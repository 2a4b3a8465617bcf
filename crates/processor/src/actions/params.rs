//! The values that a SQL effect binds.

use hookwell_config::Expression;
use hookwell_ledger::Param;

use super::{Ended, Job};
use crate::route::in_setting;

impl Job<'_> {
    pub(super) fn params(&self, params: &[Expression]) -> Result<Vec<Param>, Ended> {
        let params = params
            .iter()
            .map(|param| param.eval_json(&self.scope).map(Param));
        params
            .collect::<Result<_, _>>()
            .map_err(in_setting("sql.params"))
            .map_err(Ended::gave_up)
    }
}
