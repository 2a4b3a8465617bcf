//! Stores ingest's reports of refused requests. One that cannot be stored is dropped. A report of lost deliveries also
//! opens an incident.

use hookwell_broker::{Rejection, Subscription};
use hookwell_ledger::browse::RejectionView;
use hookwell_ledger::{Error, Ledger};
use hookwell_runtime::{persist, persist_unless};

use super::decode::storable_time;

pub(crate) const PREFETCH: u16 = 32;

pub(crate) async fn run(ledger: Ledger, mut inbox: Subscription) {
    loop {
        for message in inbox.next_batch(PREFETCH.into()).await {
            let reports = message.rejections().unwrap_or_default();
            for lost in reports.iter().filter(|report| report.lost) {
                persist("report lost deliveries", || {
                    ledger.deliveries_lost(lost.source())
                })
                .await;
            }
            let rows: Vec<_> = reports.into_iter().filter_map(row).collect();
            let _ = persist_unless(Error::is_data, "store rejections", || {
                ledger.rejections_add(&rows)
            })
            .await;
            message.ack();
        }
    }
}

fn row(rejection: Rejection) -> Option<RejectionView> {
    Some(RejectionView {
        at: storable_time(rejection.at)?,
        source: rejection.source,
        status: rejection.status.try_into().ok()?,
        cause: rejection.cause,
        peer: rejection.peer,
        count: rejection.count.try_into().ok()?,
    })
}
