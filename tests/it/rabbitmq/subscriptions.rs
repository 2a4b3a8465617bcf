//! A subscription leaves no message held in the broker for a consumer that will never settle it.

use std::time::{Duration, Instant};

use hookwell_broker::{Broker, Queue, Settings, Topology};
use hookwell_tests::{World, eventually, until};

/// At how many moments of its start a subscription is dropped.
const MOMENTS: u32 = 40;

async fn connect(world: &World) -> Broker {
    let settings = Settings {
        urls: vec![world.broker.url.clone()],
        tls: <_>::default(),
        prefix: world.broker.prefix.clone(),
        confirm_timeout: Duration::from_secs(60),
    };
    let broker = Broker::new(settings, &Topology::Ingest).unwrap();
    eventually("the queues", async || broker.is_ready()).await;
    broker
}

#[tokio::test]
async fn a_delivery_that_the_broker_loses_comes_again() {
    let world = World::builder("").private_rabbitmq().build().await;
    let broker = connect(&world).await;
    let mut subscription = broker.subscribe(Queue::Events, 1).unwrap();
    eventually("the consumer", async || subscription.is_subscribed()).await;
    let name = world.broker.name("events");
    world
        .rabbitmq(move |node| node.lose_next_delivery(&name))
        .await;

    world.broker.publish("events", b"an event").await;

    let arrival = tokio::spawn(async move { subscription.next_batch(1).await.remove(0) });
    eventually("the message", async || arrival.is_finished()).await;
    let message = arrival.await.unwrap();
    assert_eq!(message.bytes().as_ref(), b"an event");
    assert!(message.is_redelivered());
}

/// That happens in a reload, and when intake passes to another replica.
#[tokio::test]
async fn a_subscription_that_is_dropped_while_it_starts_keeps_no_message() {
    let world = World::new("").await;
    let broker = connect(&world).await;
    world.broker.publish("events", b"an event").await;
    let subscribe = || broker.subscribe(Queue::Events, 1).unwrap();

    // Each that starts in time shortens the next one's wait, and each that does not lengthens it. So they gather at
    // the last step, however fast the machine is.
    let started = Instant::now();
    subscribe().next_batch(1).await;
    let mut wait = started.elapsed();
    for _ in 0..MOMENTS {
        let subscription = subscribe();
        tokio::time::sleep(wait).await;
        wait = wait.mul_f32(match subscription.is_subscribed() {
            true => 0.7,
            false => 1.1,
        });
    }

    let left = async || {
        (
            world.broker.consumers("events").await,
            world.broker.depth("events").await,
        )
    };
    until("the message to be free", left, |left| *left == (0, 1)).await;
}
