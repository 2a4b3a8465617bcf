//! Stores ingest's reports of refused requests. One that cannot be stored is dropped. A report of lost deliveries also
//! opens an incident.

use std::sync::Arc;

use hookwell_broker::{Rejection, Subscription};
use hookwell_ledger::browse::RejectionView;
use tokio_util::sync::CancellationToken;

use crate::context::Context;
use crate::intake::storable_time;
use crate::outage::{persist, persist_unless_final};

pub(crate) const PREFETCH: u16 = 32;

pub(crate) async fn run(cx: Arc<Context>, mut inbox: Subscription, shutdown: CancellationToken) {
    let store = async {
        loop {
            for message in inbox.next_batch(PREFETCH.into()).await {
                let reports = message.rejections().unwrap_or_default();
                for lost in reports.iter().filter(|report| report.lost) {
                    let source = lost.source();
                    persist("report lost deliveries", || {
                        cx.ledger.deliveries_lost(source)
                    })
                    .await;
                }
                let rows: Vec<_> = reports.into_iter().filter_map(row).collect();
                let _ =
                    persist_unless_final("store rejections", || cx.ledger.rejections_add(&rows))
                        .await;
                message.ack();
            }
        }
    };
    shutdown.run_until_cancelled(store).await;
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
