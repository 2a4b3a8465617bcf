//! RabbitMQ and Postgres fail and return. Nothing is lost, and nothing is restarted by hand.

use std::time::Duration;

use futures_util::future::{join, join_all};
use hookwell_stack::{Postgres, RabbitMq};
use hookwell_tests::{Answer, Ingest, Processor, Webhook, World, eventually, until};
use serde_json::json;

use crate::common::{CREATE_PAYMENTS, RECORD_PAYMENTS, each};

const CONFIRM_TIMEOUT: Duration = Duration::from_secs(2);
/// For a loaded machine, and still far below any heartbeat or TCP timeout.
const SLACK: Duration = Duration::from_secs(4);

/// A provider's view of the broker's troubles: it remembers what got 200.
struct Scene {
    ingest: Ingest,
    processor: Processor,
    world: World,
    accepted: Vec<String>,
}

impl Scene {
    async fn start() -> Self {
        let config = format!("broker.confirm_timeout = '{CONFIRM_TIMEOUT:?}'\n{RECORD_PAYMENTS}");
        let world = World::builder(&config).private_rabbitmq().build().await;
        world.database.execute(CREATE_PAYMENTS).await;
        let (ingest, processor) = world.services().await;
        let mut scene = Self {
            ingest,
            processor,
            world,
            accepted: Vec::new(),
        };
        scene.deliver("before").await;
        scene
    }

    /// Sends until it is accepted, as a provider would.
    async fn deliver(&mut self, id: &str) {
        let send = async || self.ingest.send(&Webhook::paid(id)).await;
        until("a 200", send, |reply| reply.status == 200).await;
        self.accepted.push(id.into());
    }

    async fn assert_refuses_promptly(&self) {
        let webhooks: Vec<_> = (0..10)
            .map(|n| Webhook::paid(&format!("refused_{n}")))
            .collect();
        for reply in join_all(webhooks.iter().map(|webhook| self.ingest.send(webhook))).await {
            assert_eq!(reply.status, 503, "{reply:?}");
            assert!(reply.header("retry-after").is_some());
            assert!(reply.took < CONFIRM_TIMEOUT + SLACK, "{reply:?}");
        }
        assert_eq!(self.ingest.ops_status("/healthz").await, Some(200));
        assert_eq!(self.processor.ops_status("/healthz").await, Some(200));
    }

    /// A refused event may have been stored all the same, so its redelivery must not double it.
    async fn assert_recovers(mut self) {
        for n in 0..10 {
            self.deliver(&format!("refused_{n}")).await;
        }
        self.ingest.wait_ready().await;
        self.processor.wait_ready().await;
        let database = &self.world.database;
        let recorded = async || {
            each(
                &json!(database.rows("select * from payments").await),
                "event",
            )
        };
        let complete = |rows: &serde_json::Value| {
            let rows = rows.as_array().unwrap();
            self.accepted.iter().all(|id| rows.contains(&json!(id)))
        };
        until("every accepted event's effect", recorded, complete).await;
        assert_eq!(
            database
                .count("payments group by event order by 1 desc")
                .await,
            1
        );
    }
}

#[tokio::test]
async fn what_was_accepted_survives_a_killed_broker() {
    let mut scene = Scene::start().await;
    // With the processor held, the broker has the only copy of what follows.
    scene.processor.freeze();
    for n in 0..20 {
        scene.deliver(&format!("queued_{n}")).await;
    }
    let racers = join_all((0..8).map(async |sender| {
        let mut accepted = Vec::new();
        loop {
            let id = format!("racing_{sender}_{}", accepted.len());
            match scene.ingest.send(&Webhook::paid(&id)).await.status {
                200 => accepted.push(id),
                503 => return accepted,
                other => panic!("{id} got {other}"),
            }
        }
    }));
    let kill = async {
        scene
            .ingest
            .send(&Webhook::paid("in_the_thick_of_it"))
            .await;
        scene.world.rabbitmq(RabbitMq::kill).await;
    };
    let (raced, ()) = join(racers, kill).await;
    scene.accepted.extend(raced.concat());
    scene.processor.thaw();

    scene.assert_refuses_promptly().await;
    scene.ingest.wait_unready().await;
    scene.processor.wait_unready().await;

    scene.world.rabbitmq(RabbitMq::restart).await;
    scene.assert_recovers().await;
}

#[tokio::test]
async fn a_frozen_broker_means_503_until_it_thaws() {
    let scene = Scene::start().await;

    scene.world.rabbitmq(RabbitMq::freeze).await;
    scene.assert_refuses_promptly().await;
    scene.assert_refuses_promptly().await;

    scene.world.rabbitmq(RabbitMq::thaw).await;
    scene.assert_recovers().await;
}

#[tokio::test]
async fn a_resource_alarm_means_503_until_it_clears() {
    let scene = Scene::start().await;

    scene.world.rabbitmq(RabbitMq::raise_alarm).await;
    // The broker blocks a connection only once it has published.
    let send = async || scene.ingest.send(&Webhook::paid("before")).await;
    until("the alarm to take hold", send, |reply| reply.status == 503).await;
    scene.assert_refuses_promptly().await;
    scene.ingest.wait_unready().await;

    scene.world.rabbitmq(RabbitMq::clear_alarm).await;
    scene.assert_recovers().await;
}

#[tokio::test]
async fn the_backlog_drains_after_postgres_was_stopped() {
    // One attempt each, so that an attempt spent on the outage would show as a dead letter.
    let config = RECORD_PAYMENTS.replace("initial = '100ms', max = '1s'", "attempts = 1");
    let world = World::builder(&config).private_postgres().build().await;
    world.database.execute(CREATE_PAYMENTS).await;
    let (ingest, mut processor) = world.services().await;
    ingest.accept_many("before", 5).await;
    processor.admin.wait_for_runs("state=processed", 5).await;

    world.postgres(Postgres::stop).await;
    ingest.accept_many("during", 100).await;
    processor.wait_unready().await;
    assert!(ingest.is_ready().await);
    assert_eq!(processor.ops_status("/healthz").await, Some(200));
    assert_eq!(processor.admin.get("/events").await.status, 503);
    assert_eq!(world.broker.depth("dead").await, 0);

    world.postgres(Postgres::restart).await;
    processor.wait_ready().await;
    eventually("the backlog to drain", async || {
        world.database.count("payments").await >= 105
    })
    .await;
    let runs = json!(processor.admin.wait_for_runs("state=processed", 105).await);
    assert_eq!(each(&runs, "attempt_count"), json!(vec![1; 105]));
    assert_eq!(world.database.count("payments").await, 105);
    assert_eq!(
        world
            .database
            .count(&format!("{}.quarantine", world.schema))
            .await,
        0
    );
}

#[tokio::test]
async fn an_answer_that_arrives_while_postgres_is_dead_is_not_lost() {
    let config = World::FORWARD_ALL.replace("retry =", "timeout = '20s'\nretry =");
    let world = World::builder(&config).private_postgres().build().await;
    let (ingest, mut processor) = world.services().await;
    world.destination.answer(Answer::hang());
    ingest.accept(&Webhook::paid("evt_1")).await;
    world.destination.wait_for(1).await;

    world.postgres(Postgres::kill).await;
    world.destination.answer(Answer::status(200));
    world.destination.release();
    processor.wait_unready().await;
    world.postgres(Postgres::restart).await;

    processor.wait_ready().await;
    processor.admin.event_in("evt_1", "processed").await;
    assert_eq!(
        crate::common::idempotency_keys(&world.destination.requests()).len(),
        1
    );
}

#[tokio::test]
async fn a_processor_started_before_postgres_waits_for_it() {
    let world = World::builder(World::FORWARD_ALL)
        .private_postgres()
        .build()
        .await;
    world.postgres(Postgres::stop).await;
    let mut processor = Processor::spawn(&world);
    world.ingest().await.accept(&Webhook::paid("evt_1")).await;
    processor.wait_unready().await;

    world.postgres(Postgres::restart).await;

    processor.wait_ready().await;
    processor.admin.event_in("evt_1", "processed").await;
}

#[tokio::test]
async fn a_node_that_takes_connections_but_cannot_be_used_is_passed_over() {
    let (mut world, other) = (
        World::new("").await,
        World::builder("").private_rabbitmq().build().await,
    );
    let mut unusable = world.broker.clone();
    unusable.url = other.broker.url.clone();
    unusable.squat("events").await;
    world.configure(&format!(
        "broker.url = ['{}', '{}']\n{}",
        unusable.url,
        world.broker.url,
        World::FORWARD_ALL
    ));

    let (ingest, processor) = world.services().await;
    ingest.accept(&Webhook::paid("evt_1")).await;
    processor.admin.event_in("evt_1", "processed").await;
}
