//! A config or a secret that cannot work, or that anyone could guess, is refused with its cause.

use hookwell_tests::{Processor, Provider, Webhook, World};

async fn refusal(world: &World, extra: &str) -> String {
    world.write_config("bad.toml", extra);
    let output = world.cli(None, &["check", "--config", "bad.toml"]).await;
    assert_eq!(output.code, Some(1), "{extra}: {output:?}");
    output.stderr
}

#[tokio::test]
async fn check_refuses_what_it_knows_cannot_work() {
    let world =
        World::new("effects.app = { source = 'github', http.url = 'http://localhost' }").await;
    for (extra, cause) in [
        (
            "sources.github.types = ['push']\neffects.app.on = ['issues.opened']",
            r#"add "issues.opened" to the source's `types`"#,
        ),
        (
            "sources.meta = { provider = 'meta', secrets = 's' }",
            "add verify_token = ",
        ),
        (
            "effects.app.once_per = \"'object.id'\"",
            "the same for every event",
        ),
        (
            "sources.github.secrets = [{ value = 's', until = 2020-01-01T00:00:00Z }]",
            "every secret has expired",
        ),
    ] {
        assert!(refusal(&world, extra).await.contains(cause), "{extra}");
    }
}

#[tokio::test]
async fn an_emptied_config_is_not_reloaded() {
    let (_world, ingest, processor) = World::running(World::FORWARD_ALL).await;
    for service in [&*ingest, &*processor] {
        std::fs::write(&service.config, "").unwrap();
        service.wait_reloads("refused", 1).await;
        assert!(service.log().contains("there is no source"));
    }
    ingest.accept(&Webhook::paid("evt_1")).await;
    processor.admin.event_in("evt_1", "processed").await;
}

#[tokio::test]
async fn a_placeholder_or_a_short_token_opens_nothing() {
    let mut world = World::builder("")
        .env("SHORT", "fifteen-letters")
        .build()
        .await;
    let example =
        std::fs::read_to_string(crate::common::repository("k8s/secrets.example.yaml")).unwrap();
    let placeholders = example
        .lines()
        .filter_map(|line| line.split_once(": "))
        .filter(|(name, _)| name.ends_with("-token") || name.ends_with("-secret"));
    let placeholders: Vec<_> = placeholders.map(|(_, value)| value).collect();
    assert_eq!(placeholders.len(), 3);
    for value in placeholders {
        assert!(
            refusal(&world, &format!("sources.stripe.secrets = ['{value}']"))
                .await
                .contains("placeholder")
        );
    }
    assert!(
        refusal(&world, "admin.read_token.env = 'SHORT'")
            .await
            .contains("fewer than 16")
    );

    world.configure("admin.token = { env = 'SHORT' }");
    let mut processor = Processor::spawn(&world);
    assert_eq!(processor.wait_exit().await.code(), Some(1));
    assert!(processor.log().contains("fewer than 16"));
}

#[tokio::test]
async fn a_pasted_secret_loses_its_spaces_and_is_refused_in_quotes() {
    let secret = Provider::Stripe.secret();
    let builder = World::builder("sources.stripe.secrets = [{ env = 'SPACED' }]");
    let world = builder
        .env("SPACED", &format!(" {secret} "))
        .env("QUOTED", &format!("\"{secret}\""))
        .build()
        .await;
    world.ingest().await.accept(&Webhook::paid("evt_1")).await;

    let refused = refusal(&world, "sources.stripe.secrets = [{ env = 'QUOTED' }]").await;
    assert!(
        refused.contains("QUOTED is in quotes") && !refused.contains(secret),
        "{refused}"
    );
}
