//! Reconciliation: makes each source's and check's passes when they are due or asked for.

mod compare;
mod described;
mod error;
mod events;
mod github;
mod pages;
mod state;
mod stripe;
mod work;

use std::sync::Arc;
use std::time::Duration;

use hookwell_config::{Check, Config, Reconcile, Source};
use hookwell_ledger::reconcile::{Ending, Local, Pass, Subject};
use tokio::time::{sleep, timeout};
use tokio_util::sync::CancellationToken;

use self::error::PassError;
use self::work::Work;
use crate::Error;
use crate::context::Context;
use crate::fetch::Apis;
use crate::outage::persist;
use crate::provider_api::ProviderApi;

const POLL: Duration = Duration::from_millis(500);
/// An ending that cannot be recorded in this time is left for the missing heartbeat to tell.
const RECORDING_TIME: Duration = Duration::from_secs(10);

/// How one source or check is reconciled.
pub(crate) struct Plan {
    pub subject: Subject,
    every: Duration,
    source: Source,
    api: Arc<ProviderApi>,
    job: Job,
}

enum Job {
    Events(Reconcile),
    State(Box<Check>, Local),
}

pub(crate) fn plans(config: &Config, apis: &Apis) -> Result<Vec<Plan>, Error> {
    let mut plans = Vec::new();
    for (name, source) in &config.sources {
        let Some(api) = apis.get(name) else { continue };
        let mut add = |subject, every, job| {
            plans.push(Plan {
                subject,
                every,
                source: source.clone(),
                api: api.clone(),
                job,
            })
        };
        if let Some(reconcile) = &source.reconcile {
            add(
                Subject::Source(name.clone()),
                reconcile.every,
                Job::Events(reconcile.clone()),
            );
        }
        for check in config.checks.values().filter(|check| check.source == *name) {
            let pool = crate::databases::pool(config, &check.database, 2)?;
            let job = Job::State(Box::new(check.clone()), Local::new(pool, &check.local));
            add(Subject::Check(check.name.clone()), check.every, job);
        }
    }
    Ok(plans)
}

pub(crate) async fn run(cx: Arc<Context>, plan: Plan, shutdown: CancellationToken) {
    let next = async || {
        loop {
            // Without the broker a pass could only fail, while another replica may still have it.
            if cx.broker.is_ready()
                && let Some(pass) = persist("begin a pass", || {
                    cx.ledger.pass_begin(&plan.subject, plan.every)
                })
                .await
            {
                return pass;
            }
            sleep(POLL).await;
        }
    };
    while let Some(pass) = shutdown.run_until_cancelled(next()).await {
        make(&cx, &plan, pass, &shutdown).await;
    }
}

async fn make(cx: &Context, plan: &Plan, pass: Pass, shutdown: &CancellationToken) {
    let work = Work::new(cx, plan, pass);
    let job = async {
        match &plan.job {
            Job::Events(settings) => events::recover(&work, settings).await,
            Job::State(check, local) => state::check(&work, check, local).await.map(|()| None),
        }
    };
    let result = tokio::select! {
        result = job => result,
        () = work.heartbeat() => Err(PassError::GivenUp),
        () = shutdown.cancelled() => Err(PassError::Stopped),
    };
    let (tally, subject) = (work.tally(), plan.subject.name());
    let ending = match result {
        Ok(watermark) => {
            tracing::info!(
                subject,
                tally.read,
                tally.recovered,
                tally.found,
                "a pass is complete"
            );
            Ending::Complete {
                retried: work.retried(),
                watermark,
            }
        }
        Err(error) => {
            tracing::warn!(subject, %error, "a pass failed");
            Ending::Failed(error.to_string())
        }
    };
    let record = persist("end a pass", || {
        cx.ledger.pass_end(&work.pass, &tally, &ending)
    });
    let _ = timeout(RECORDING_TIME, record).await;
}
