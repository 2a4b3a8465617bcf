//! `hookwell drill` passes a sound integration, and fails the right test of an unsound one.

use std::collections::HashSet;
use std::fs;

use hookwell_tests::{Answer, Output, World};
use serde_json::{Value, json};

use crate::common::{each, repository};

async fn drill(world: &World, config: &str, arguments: &[&str]) -> (Output, Value) {
    fs::write(world.directory().join("drill.toml"), config).unwrap();
    let output = world
        .cli(
            None,
            &[&["drill", "--json", "--config", "drill.toml"], arguments].concat(),
        )
        .await;
    let tests = serde_json::from_str::<Value>(&output.stdout)
        .map_or(json!([]), |mut report| report["tests"].take());
    (output, tests)
}

fn shop() -> String {
    let (config, directory) = (
        fs::read_to_string(repository("examples/shop/hookwell.toml")).unwrap(),
        repository("examples/shop"),
    );
    config
        .replace("\"events/", &format!("\"{directory}/events/"))
        .replace("\"schema.sql", &format!("\"{directory}/schema.sql"))
}

#[tokio::test]
async fn the_shop_passes_seven_of_seven() {
    let world = World::new("").await;
    let (output, tests) = drill(&world, &shop(), &[]).await;
    assert_eq!(
        (each(&tests, "outcome"), output.code),
        (json!(vec!["passed"; 7]), Some(0)),
        "{output:?}"
    );
    let junit = fs::read_to_string(world.directory().join("hookwell-drill.xml")).unwrap();
    assert!(
        junit.contains(r#"tests="7" failures="0" errors="0""#),
        "{junit}"
    );
}

#[tokio::test]
async fn without_latest_only_and_reconcile_it_fails_order_and_omission_alone() {
    let world = World::new("").await;
    let config = shop()
        .replace("latest_only = true", "")
        .replace("reconcile = ", "# ");
    let (output, tests) = drill(&world, &config, &["--only", "1,2,5,6,7"]).await;
    let outcomes = json!(["passed", "failed", "passed", "passed", "failed"]);
    assert_eq!(
        (each(&tests, "outcome"), output.code),
        (outcomes, Some(1)),
        "{output:?}"
    );
    assert_eq!(
        tests[1]["fix"],
        "set `latest_only = true` on [effects.sync_subscription]"
    );
    assert!(tests[4]["fix"].to_string().contains("reconcile"));
}

#[tokio::test]
async fn a_handler_that_ignores_the_idempotency_key_fails_the_crash() {
    let world = World::new("").await;
    let (mut seen, mut credits) = (HashSet::new(), json!({ "careful": 0, "careless": 0 }));
    world.destination.answer_with(move |request| {
        let name = &request.target[1..];
        if name == "careless"
            || (name == "careful" && seen.insert(request.idempotency_key().to_owned()))
        {
            credits[name] = json!(credits[name].as_u64().unwrap() + 1);
        }
        Answer::status(200).body(&credits.to_string())
    });
    let config = format!(
        "sources.github = {{ provider = 'github', secrets = {{ env = 'NOT_SET' }}, reconcile = true, api = {{ token = {{ env = 'NOT_SET' }}, org = 'a', hook_id = 1 }} }}
        effects.careful = {{ source = 'github', on = 'issues.opened', http.url = '{0}/careful' }}
        effects.careless = {{ source = 'github', on = 'issues.opened', http.url = '{0}/careless' }}
        drill.state.url = '{0}/state'",
        world.destination.url
    );
    let (output, tests) = drill(&world, &config, &["--only", "1,2,3,6,7"]).await;
    assert_eq!(
        each(&tests, "outcome"),
        json!(["passed", "not_judged", "failed", "passed", "passed"]),
        "{output:?}"
    );
    let evidence = tests[2]["evidence"].to_string();
    assert!(
        evidence.contains("careless: +2") && !evidence.contains("careful"),
        "{evidence}"
    );
    assert!(tests[2]["fix"].to_string().contains("Idempotency-Key"));
}

#[tokio::test]
async fn destinations_and_databases_off_loopback_are_refused() {
    let world = World::new("").await;
    for action in [
        "http.url = 'https://localhost@app.invalid/'",
        "sql = { database = 'postgres://localhost,db.invalid/a', statement = 'a' }",
    ] {
        let config = format!(
            "sources.a = {{ provider = 'stripe', secrets = 'a' }}\neffects.a = {{ source = 'a', {action} }}"
        );
        let (output, _) = drill(&world, &config, &[]).await;
        assert!(
            output.code == Some(1) && output.stderr.contains("line 2: effects.a reaches beyond"),
            "{output:?}"
        );
    }
}
