//! Puts the processor together, runs it and stops it.

use std::sync::Arc;
use std::time::Duration;

use hookwell_admin::Tokens;
use hookwell_broker::{Broker, Queue, Settings, Topology};
use hookwell_config::Config;
use hookwell_ledger::{EffectName, Ledger, Pool, Registered};
use hookwell_telemetry::{Metrics, OpsServer};
use tokio::task::JoinSet;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

use crate::actions::{Action, Handlers};
use crate::context::Context;
use crate::effect::Effect;
use crate::meters::Meters;
use crate::outage::{persist, persist_unless_final};
use crate::readiness::{Probe, Readiness};
use crate::route::Router;
use crate::{Error, dead, intake, reconcile, upkeep, worker};

/// At shutdown, how long results and acks may wait for a ledger or broker that is away.
const DRAIN_TIMEOUT: Duration = Duration::from_secs(10);

/// Brings the ledger's schema up to date, and returns the versions applied.
pub async fn migrate(config: &Config) -> Result<Vec<i32>, Error> {
    Ok(ledger(config)?.migrate().await?)
}

/// Runs until `shutdown`, then finishes the attempts in flight. Needs tokio's multi-thread runtime.
pub async fn run(config: Config, shutdown: CancellationToken) -> Result<(), Error> {
    serve(config, &Handlers::new(), shutdown).await
}

pub(crate) async fn serve(
    config: Config,
    handlers: &Handlers,
    shutdown: CancellationToken,
) -> Result<(), Error> {
    // Whatever the config gets wrong is reported before anything is waited for.
    let ledger = ledger(&config)?;
    let broker_url = config.broker.url.resolve()?;
    let tokens = admin_tokens(&config)?;
    let apis = crate::fetch::apis(&config)?;
    let actions = config
        .effects
        .values()
        .map(|effect| Action::new(effect, &config, &ledger, handlers, &apis));
    let actions = actions.collect::<Result<Vec<_>, _>>()?;
    let plans = reconcile::plans(&config, &apis)?;
    let metrics = Metrics::new("hookwell-processor")?;
    let readiness = Arc::new(Readiness::default());
    let check = readiness.clone();
    let ops = OpsServer::start(
        "processor ops",
        config.processor.ops_listen.address,
        metrics.clone(),
        move || check.check(),
    )?;

    let Some(registered) = shutdown
        .run_until_cancelled(prepare(&ledger, &config))
        .await
    else {
        return Ok(());
    };
    let effects = Effect::all(&config, &registered?, actions);
    let broker = Broker::new(Settings {
        url: broker_url,
        ca_pem: None,
        prefix: config.broker.prefix.clone(),
        confirm_timeout: config.broker.confirm_timeout,
        topology: Topology::Processor {
            effects: effects
                .iter()
                .map(|effect| effect.queue().to_owned())
                .collect(),
        },
    })?;
    let cx = Arc::new(Context {
        ledger,
        broker,
        effects: effects
            .iter()
            .map(|effect| (effect.registered.id, effect.clone()))
            .collect(),
        router: Router::new(config.sources.clone(), effects),
        subjects: plans.iter().map(|plan| plan.subject.clone()).collect(),
        release: config.processor.release.clone(),
        meters: Meters::new(&metrics.meter()),
    });

    let mut tasks = JoinSet::new();
    match tokens {
        Some(tokens) => serve_admin(&cx, &config, tokens, &mut tasks, &shutdown)?,
        None => tracing::info!(
            "the admin port stays closed: neither admin.token nor HOOKWELL_ADMIN_TOKEN is set"
        ),
    }
    consume(&cx, &readiness, &mut tasks, &shutdown)?;
    upkeep::start(&cx, &mut tasks, &shutdown);
    for plan in plans {
        tasks.spawn(reconcile::run(cx.clone(), plan, shutdown.clone()));
    }
    let watch = shutdown
        .clone()
        .run_until_cancelled_owned(readiness.watch_ledger(cx.ledger.clone()));
    tasks.spawn(async { watch.await.unwrap_or_default() });

    // A task that panicked must take the process with it: a restart is safe, a missing worker is not.
    while let Some(ended) = tasks.join_next().await {
        ended?;
    }
    cx.broker.close().await;
    ops.stop().await;
    Ok(())
}

fn ledger(config: &Config) -> Result<Ledger, Error> {
    let database = &config.database;
    Ok(Ledger::new(
        Pool::new(&database.url.resolve()?, database.pool_size)?,
        &database.schema,
    ))
}

/// Migrates and registers, waiting for a ledger that is away. The result is in the order of the config's effects.
async fn prepare(
    ledger: &Ledger,
    config: &Config,
) -> Result<Vec<Registered>, hookwell_ledger::Error> {
    let applied = persist("migrate the ledger", || ledger.migrate()).await;
    if !applied.is_empty() {
        tracing::info!(versions = ?applied, "migrated the ledger");
    }
    let sources: Vec<_> = config.sources.keys().map(String::as_str).collect();
    let effects: Vec<_> = config
        .effects
        .iter()
        .map(|(name, effect)| EffectName {
            name,
            renamed_from: effect.renamed_from.as_deref(),
        })
        .collect();
    persist_unless_final("register the effects", || {
        ledger.register(&sources, &effects)
    })
    .await
}

fn admin_tokens(config: &Config) -> Result<Option<Tokens>, Error> {
    let admin = &config.admin;
    let full = (!admin.token.is_unset())
        .then(|| admin.token.resolve())
        .transpose()?;
    let read = admin
        .read_token
        .as_ref()
        .map(|token| token.resolve())
        .transpose()?;
    Ok((full.is_some() || read.is_some()).then_some(Tokens { full, read }))
}

fn serve_admin(
    cx: &Arc<Context>,
    config: &Config,
    tokens: Tokens,
    tasks: &mut JoinSet<()>,
    shutdown: &CancellationToken,
) -> Result<(), Error> {
    let listener = hookwell_telemetry::listen("admin", config.admin.listen.address)?;
    let server = hookwell_admin::serve(
        listener,
        tokens,
        cx.ledger.clone(),
        cx.clone(),
        shutdown.clone(),
    )
    .map_err(Error::Admin)?;
    tasks.spawn(async {
        if let Err(error) = server.await {
            tracing::error!(%error, "the admin server failed");
        }
    });
    Ok(())
}

fn consume(
    cx: &Arc<Context>,
    readiness: &Readiness,
    tasks: &mut JoinSet<()>,
    shutdown: &CancellationToken,
) -> Result<(), Error> {
    let mut probes: Vec<Probe> = Vec::new();
    let mut subscribe = |queue, prefetch| {
        let inbox = cx.broker.subscribe(queue, prefetch)?;
        probes.push(Box::new(inbox.probe()));
        Ok::<_, Error>(inbox)
    };
    tasks.spawn(intake::run(
        cx.clone(),
        subscribe(Queue::Events, intake::PREFETCH)?,
        shutdown.clone(),
    ));
    for queue in [Queue::Dead, Queue::Unrouted] {
        tasks.spawn(dead::run(
            cx.clone(),
            subscribe(queue, dead::PREFETCH)?,
            shutdown.clone(),
        ));
    }
    for effect in cx.effects.values() {
        let inbox = worker::subscribe(cx, effect)?;
        tasks.spawn(worker::run(
            cx.clone(),
            effect.clone(),
            inbox,
            shutdown.clone(),
        ));
        let effect = effect.clone();
        probes.push(Box::new(move || effect.progress.is_consuming()));
    }
    readiness.started(cx.broker.clone(), probes);
    Ok(())
}

/// Lets tasks that hold messages settle them. What they cannot settle in time, the broker delivers again.
pub(crate) async fn drain(tasks: TaskTracker) {
    tasks.close();
    if tokio::time::timeout(DRAIN_TIMEOUT, tasks.wait())
        .await
        .is_err()
    {
        tracing::warn!(tasks = tasks.len(), "stopping with messages unsettled");
    }
}
