//! Why a round of a chore failed. The next round tries again.

#[derive(Debug, thiserror::Error)]
pub(super) enum ChoreError {
    #[error(transparent)]
    Ledger(#[from] hookwell_ledger::Error),
    #[error(transparent)]
    Broker(#[from] hookwell_broker::PublishError),
}
