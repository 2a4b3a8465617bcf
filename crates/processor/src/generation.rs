//! The tasks that work under one config. A reload starts a new generation beside the old one, as a rolling deploy would.

use std::sync::Arc;

use hookwell_admin::{Backend, Tokens};
use hookwell_broker::{Queue, RESCUE_PREFETCH, RESCUED, Settings, Topology};
use hookwell_config::Config;
use hookwell_ledger::{EffectName, Ledger, Registered};
use tokio::task::{JoinError, JoinSet};
use tokio_util::sync::CancellationToken;

use crate::actions::{Action, Handlers};
use crate::context::Context;
use crate::effect::Effect;
use crate::link::Link;
use crate::meters::Meters;
use crate::outage::{persist, persist_unless_final};
use crate::readiness::{Probe, Readiness};
use crate::route::Router;
use crate::{Error, intake, reconcile, rejections, upkeep, worker};

/// A config whose secrets have been read. Nothing is connected yet.
pub(crate) struct Checked {
    config: Config,
    ledger: Ledger,
    broker: Settings,
    tokens: Tokens,
    actions: Vec<Action>,
    alerts: upkeep::Alerts,
    plans: Vec<reconcile::Plan>,
}

/// Known to the ledger, and connecting to the broker.
pub(crate) struct Generation {
    cx: Arc<Context>,
    pub link: Arc<Link>,
    tokens: Tokens,
    plans: Vec<reconcile::Plan>,
}

impl Checked {
    pub fn new(config: &Config, handlers: &Handlers) -> Result<Self, Error> {
        let ledger = crate::databases::ledger(config)?;
        let apis = crate::fetch::apis(config)?;
        let action = |effect| Action::new(effect, config, &ledger, handlers, &apis);
        let admin = &config.admin;
        Ok(Self {
            broker: Settings::read(&config.broker, Topology::Ingest)?,
            tokens: Tokens {
                full: (!admin.token.is_unset())
                    .then(|| admin.token.resolve())
                    .transpose()?,
                read: admin
                    .read_token
                    .as_ref()
                    .map(|token| token.resolve())
                    .transpose()?,
            },
            actions: config
                .effects
                .values()
                .map(action)
                .collect::<Result<_, _>>()?,
            plans: reconcile::plans(config, &apis)?,
            alerts: upkeep::Alerts::new(config)?,
            config: config.clone(),
            ledger,
        })
    }

    /// Waits for a ledger that is away. The `previous` link to the broker is kept if it can be.
    pub async fn register(
        self,
        meters: Arc<Meters>,
        previous: Option<&Arc<Link>>,
    ) -> Result<Generation, Error> {
        let Self {
            config,
            ledger,
            broker,
            tokens,
            actions,
            plans,
            alerts,
        } = self;
        let effects = Effect::all(&config, &prepare(&ledger, &config).await?, actions);
        let identity = persist("identify the ledger", || ledger.identity()).await;
        let topology = Topology::Processor {
            ledger: identity.ok_or(Error::NoIdentity)?,
        };
        let link = Link::to(Settings { topology, ..broker }, previous)?;
        let cx = Arc::new(Context {
            ledger,
            broker: link.broker.clone(),
            effects: effects
                .iter()
                .map(|effect| (effect.registered.id, effect.clone()))
                .collect(),
            router: Router::new(config.sources.clone(), effects),
            subjects: plans.iter().map(|plan| plan.subject.clone()).collect(),
            release: config.processor.release.clone(),
            prefix: config.broker.prefix.clone(),
            alerts,
            retention: config.retention.clone(),
            meters,
        });
        Ok(Generation {
            cx,
            link,
            tokens,
            plans,
        })
    }
}

impl Generation {
    pub fn backend(&self) -> Backend {
        Backend {
            tokens: self.tokens.clone(),
            ledger: self.cx.ledger.clone(),
            processor: self.cx.clone(),
        }
    }

    /// Works until `stop`. The future ends once the attempts in flight have, or as soon as a task panics.
    pub fn start(
        self,
        stop: &CancellationToken,
    ) -> Result<
        (
            Arc<Readiness>,
            impl Future<Output = Result<(), JoinError>> + use<>,
        ),
        Error,
    > {
        let Self {
            cx, link, plans, ..
        } = self;
        let queues = cx.effects.values().map(|effect| effect.queue().to_owned());
        cx.broker.set_effects(queues)?;
        let mut tasks = JoinSet::new();
        let readiness = Arc::new(Readiness::new(
            cx.broker.clone(),
            consume(&cx, &mut tasks, stop)?,
        ));
        upkeep::start(&cx, &mut tasks, stop);
        for plan in plans {
            tasks.spawn(reconcile::run(cx.clone(), plan, stop.clone()));
        }
        let watch = stop
            .clone()
            .run_until_cancelled_owned(readiness.clone().watch_ledger(cx.ledger.clone()));
        tasks.spawn(async { watch.await.unwrap_or_default() });
        let ended = async move {
            while let Some(ended) = tasks.join_next().await {
                ended?;
            }
            let _ = tokio::time::timeout(
                std::time::Duration::from_secs(1),
                cx.meters.tallies.flush(&cx.ledger),
            )
            .await;
            link.release().await;
            Ok(())
        };
        Ok((readiness, ended))
    }
}

/// Migrates and registers, waiting for a ledger that is away. The result is in the order of the config's effects.
async fn prepare(
    ledger: &Ledger,
    config: &Config,
) -> Result<Vec<Registered>, hookwell_ledger::Error> {
    let applied = crate::databases::migrate(ledger).await?;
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
            impact: effect.impact.as_str(),
            alert_after: effect.alert_after,
            breaker_after: effect.breaker.map(|breaker| breaker.after),
        })
        .collect();
    persist_unless_final("register the effects", || {
        ledger.register(&sources, &effects)
    })
    .await
}

fn consume(
    cx: &Arc<Context>,
    tasks: &mut JoinSet<()>,
    shutdown: &CancellationToken,
) -> Result<Vec<(String, Probe)>, Error> {
    let mut probes: Vec<(String, Probe)> = Vec::new();
    let mut subscribe = |queue, prefetch| {
        let name = cx.broker.queue_name(&queue)?;
        let inbox = cx.broker.subscribe(queue, prefetch)?;
        probes.push((name, Box::new(inbox.probe())));
        Ok::<_, Error>(inbox)
    };
    tasks.spawn(intake::run(
        cx.clone(),
        subscribe(Queue::Events, intake::PREFETCH)?,
        shutdown.clone(),
    ));
    tasks.spawn(rejections::run(
        cx.clone(),
        subscribe(Queue::Rejections, rejections::PREFETCH)?,
        shutdown.clone(),
    ));
    for queue in RESCUED {
        let (cx, shutdown) = (cx.clone(), shutdown.clone());
        let inbox = subscribe(queue, RESCUE_PREFETCH)?;
        tasks.spawn(async move {
            shutdown.run_until_cancelled(cx.broker.rescue(inbox)).await;
        });
    }
    for effect in cx.effects.values() {
        let inbox = worker::subscribe(cx, effect)?;
        tasks.spawn(worker::run(
            cx.clone(),
            effect.clone(),
            inbox,
            shutdown.clone(),
        ));
        let name = cx.broker.queue_name(&Queue::Runs(effect.queue().into()))?;
        let effect = effect.clone();
        probes.push((name, Box::new(move || effect.progress.is_consuming())));
    }
    Ok(probes)
}
