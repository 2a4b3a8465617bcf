//! `hookwell check` as a review of the setup.

use hookwell_tests::World;
use serde_json::Value;

#[tokio::test]
async fn strict_fails_on_warnings_and_passes_a_sound_config_saved_on_windows() {
    let world = World::builder("").env("SECRET", "whsec_a2V5").build().await;
    let risky = world.cli(None, &["check", "--strict"]).await;
    assert!(
        risky.code == Some(1) && risky.stderr.contains("written in the file"),
        "{risky:?}"
    );
    world.cli(None, &["check"]).await.success();

    let sound = "\u{feff}# Café\r\n[sources.a]\r\nprovider = 'stripe'\r\nsecrets = [{ env = 'SECRET' }]\r\ntypes = ['a.*']\r\n\
        [effects.a]\r\nsource = 'a'\r\nhttp = { url = 'https://app.example', signing_secret = { env = 'SECRET' } }\r\n";
    std::fs::write(world.directory().join("hookwell.toml"), sound).unwrap();
    assert!(
        world
            .cli(None, &["check", "--strict"])
            .await
            .success()
            .contains("0 warnings")
    );
    assert_eq!(
        world.cli(None, &["check", "--schema"]).await.json()["type"],
        "object"
    );
}

#[tokio::test]
async fn connect_tries_the_servers_and_each_statement_without_running_it() {
    let effect = |name, statement, params| {
        format!(
            "effects.{name} = {{ source = 'stripe', sql = {{ database = 'ledger', statement = '{statement}', params = {params} }} }}\n"
        )
    };
    let good = effect("good", "insert into t values ($1)", "['event.id']");
    let mut world = World::new(&good).await;
    world.database.execute("create table t (a text)").await;
    let report = world.cli(None, &["check", "--connect"]).await;
    assert_eq!(report.success().matches("ok: ").count(), 3, "{report:?}");
    assert_eq!(world.database.count("t").await, 0);

    let bad = [
        effect("typo", "delete from absent", "[]"),
        effect("short", "insert into t values ($1)", "[]"),
    ];
    world.configure(&format!(
        "broker.url = '{}'\n{}",
        world.broker.url.replace(":pw", ":wrong"),
        bad.concat()
    ));
    let report = world.cli(None, &["check", "--connect", "--json"]).await;
    let errors = serde_json::from_str::<Value>(&report.stdout).unwrap()["errors"].to_string();
    for cause in [
        "the broker at",
        "effects.typo: relation",
        "takes 1 parameters, and is given 0",
    ] {
        assert!(errors.contains(cause), "{errors}");
    }
    assert_eq!(report.code, Some(1));
}
