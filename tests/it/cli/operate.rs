//! On call in a terminal: from `status` to a resolved incident.

use std::process::Stdio;

use hookwell_tests::{ADMIN_TOKEN, Answer, DEADLINE, Webhook, World};
use tokio::io::{AsyncBufReadExt, BufReader};

use super::{assert_fails, assert_has};

#[tokio::test]
async fn an_incident_is_seen_replayed_and_resolved() {
    let (world, ingest, processor) = World::running(World::FORWARD_ALL).await;
    let cli = async |arguments: &[&str]| world.cli(Some(&processor.admin), arguments).await;
    let mut tail = tokio::process::Command::from(world.command("hookwell"));
    tail.arg("tail")
        .env("HOOKWELL_ADMIN_URL", &processor.admin.url)
        .env("HOOKWELL_ADMIN_TOKEN", ADMIN_TOKEN);
    let mut tail = tail
        .stdout(Stdio::piped())
        .kill_on_drop(true)
        .spawn()
        .unwrap();
    let mut lines = BufReader::new(tail.stdout.take().unwrap()).lines();
    let mut tailed = async |wanted: &str| {
        while !tokio::time::timeout(DEADLINE, lines.next_line())
            .await
            .unwrap()
            .unwrap()
            .unwrap()
            .contains(wanted)
        {}
    };
    assert_has(cli(&["status"]).await.success(), &["app", "active"]);

    world.destination.answer(Answer::status(422));
    ingest.accept(&Webhook::paid("evt_1")).await;
    tailed("invoice.paid  in_evt_1  failed: HTTP 422").await;
    assert_fails(&cli(&["status"]).await, 5, "1 incident is open");
    assert_has(cli(&["incidents"]).await.success(), &["inc_1", "HTTP 422"]);
    assert_has(cli(&["events", "in_evt_1"]).await.success(), &["failed"]);
    let resolve = [
        "resolve",
        "inc_1",
        "--root-cause",
        "a \x1b[2J bug",
        "--resolution",
        "deployed",
    ];
    assert_fails(&cli(&resolve).await, 1, "unperformed");
    assert_fails(
        &cli(&[&resolve[..], &["--discard"]].concat()).await,
        1,
        "Discard 1 run of app",
    );

    assert_fails(
        &cli(&["erase", "stripe", "--contains", "nowhere"]).await,
        1,
        "Erase 0 events",
    );
    assert_fails(
        &cli(&["replay", "--yes", "--wait"]).await,
        1,
        "tried 1 of 1, 0 succeeded",
    );

    world.destination.answer(Answer::status(200));
    let replayed = cli(&["replay", "--incident", "inc_1", "--yes", "--wait", "--json"]).await;
    assert_eq!(replayed.json()["id"], "rep_2");
    assert_has(&replayed.stderr, &["done: tried 1 of 1, 1 succeeded"]);
    tailed("in_evt_1  processed").await;
    cli(&resolve).await.success();
    cli(&["status"]).await.success();
    assert!(
        !cli(&["incidents", "--state", "all", "--json"])
            .await
            .success()
            .contains('\x1b')
    );
    assert_has(
        cli(&["completions", "bash"]).await.success(),
        &["--root-cause"],
    );
}
