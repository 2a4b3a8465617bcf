//! Effects written in Rust, in a processor binary of the team's own.

use hookwell_tests::{Database, Processor, Webhook, World};
use serde_json::json;

use crate::common::{CREATE_PAYMENTS, each, seconds_between, text};

async fn own_processor(world: &World, program: &str) -> Processor {
    let mut processor = Processor::spawn_program(world, program);
    processor.wait_ready().await;
    processor
}

#[tokio::test]
async fn the_example_grants_credits_once_waits_for_an_account_and_gives_up_on_nonsense() {
    let config = "[effects.credits]
                  source = 'stripe'
                  once_per = 'object.id'
                  handler = 'grant_credits'";
    let world = World::new(config).await;
    let accounts = "create table accounts (customer text, credits bigint); insert into accounts values ('cus_1', 0)";
    world.database.execute(accounts).await;
    let (ingest, processor) =
        tokio::join!(world.ingest(), own_processor(&world, "examples/credits"));

    for (event, invoice) in [
        (
            "evt_1",
            json!({ "id": "in_1", "customer": "cus_1", "amount_paid": 500 }),
        ),
        (
            "evt_2",
            json!({ "id": "in_1", "customer": "cus_1", "amount_paid": 500 }),
        ),
        (
            "evt_early",
            json!({ "id": "in_2", "customer": "cus_2", "amount_paid": 500 }),
        ),
        ("evt_nonsense", json!({ "id": "in_3" })),
    ] {
        ingest
            .accept(&Webhook::stripe(event, "invoice.paid", invoice))
            .await;
    }

    processor.admin.wait_for_events("state=processed", 2).await;
    assert_eq!(
        world.database.rows("select credits from accounts").await,
        [json!({ "credits": 50 })]
    );
    let early = &processor
        .admin
        .event_in("evt_early", "retry_scheduled")
        .await["runs"][0];
    assert!(
        seconds_between(
            &early["attempts"][0]["started_at"],
            &early["next_attempt_at"]
        ) >= 60.0
    );
    let nonsense = processor.admin.event_in("evt_nonsense", "failed").await;
    assert_eq!(
        nonsense["runs"][0]["last_error"],
        "the invoice has no customer or no amount"
    );
}

async fn only_the_attempt_that_succeeds_commits(mut world: World, database: Database, url: &str) {
    world.configure(&format!(
        "[effects.record]
         source = 'stripe'
         timeout = '3s'
         retry = {{ initial = '100ms', max = '100ms' }}
         handler = {{ name = 'scripted', database = '{url}' }}"
    ));
    database.execute(CREATE_PAYMENTS).await;
    let (ingest, processor) =
        tokio::join!(world.ingest(), own_processor(&world, "scripted-processor"));
    let steps = ["panic", "retry", "hang", "bad sql", "swallow an error"];
    // Each step comes twice, so that one is seen even if a slow machine times the other out.
    let steps: Vec<_> = steps.iter().flat_map(|step| [step, step]).collect();
    ingest
        .accept(&Webhook::stripe(
            "evt_1",
            "invoice.paid",
            json!({ "steps": steps }),
        ))
        .await;

    let event = processor.admin.event_in("evt_1", "processed").await;
    let errors = each(&event["runs"][0]["attempts"], "error");
    let errors: Vec<_> = errors.as_array().unwrap()[..steps.len()]
        .iter()
        .map(text)
        .collect();
    for expected in [
        "panicked: the script says so",
        "not yet",
        "\"absent\" does not exist",
        "is aborted",
    ] {
        assert!(
            errors.iter().any(|error| error.contains(expected)),
            "no {expected} in {errors:?}"
        );
    }
    assert_eq!(database.count("payments").await, 1);
}

#[tokio::test]
async fn every_failure_rolls_back_on_the_ledgers_database() {
    let world = World::new("").await;
    let database = Database {
        url: world.database.url.clone(),
    };
    only_the_attempt_that_succeeds_commits(world, database, "ledger").await;
}

#[tokio::test]
async fn every_failure_rolls_back_on_another_database() {
    let mut world = World::new("").await;
    let database = world.another_database().await;
    let url = database.url.clone();
    only_the_attempt_that_succeeds_commits(world, database, &url).await;
}

#[tokio::test]
async fn a_processor_that_lacks_a_handler_says_so_and_stops() {
    let world = World::new("effects.credits = { source = 'stripe', handler = 'absent' }").await;
    let mut processor = Processor::spawn(&world);
    assert!(!processor.wait_exit().await.success());
    assert!(
        processor.log().contains("no handler `absent`"),
        "{}",
        processor.log()
    );
}
