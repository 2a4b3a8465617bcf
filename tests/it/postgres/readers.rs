//! State checks only read, and ask for no more.

use hookwell_stack::Postgres;
use hookwell_standin::{StandIn, TOKEN};
use hookwell_tests::World;
use serde_json::json;

use crate::common::CREATE_SUBSCRIPTIONS;

#[tokio::test]
async fn a_state_check_reads_a_replica_and_as_a_read_only_role() {
    let mut world = World::builder("").private_postgres().build().await;
    let setup = format!(
        "{CREATE_SUBSCRIPTIONS}; insert into subscriptions values ('sub_1', 'active');
         create role reader login password 'reader'; grant select on subscriptions to reader;
         alter role reader set default_transaction_read_only = on"
    );
    world.database.execute(&setup).await;
    let standby = world.postgres(Postgres::standby).await;
    let api = StandIn::start().unwrap();
    let subscription = json!({ "id": "sub_1", "object": "subscription", "status": "canceled" });
    api.state().stripe.put("subscriptions", &subscription);
    let (primary, replica) = (
        &world.database.url,
        world.database.at_port(standby.port()).url,
    );
    let reader = primary.replace(
        primary.split('@').next().unwrap(),
        "postgres://reader:reader",
    );
    let checks = [
        ("replica", replica.clone()),
        (
            "pooled",
            format!("{replica}?pgbouncer=true&target_session_attrs=standby"),
        ),
        ("role", format!("{reader}?target_session_attrs=primary")),
    ];
    let mut config = format!(
        "sources.stripe.api = {{ token = '{TOKEN}', url = '{}' }}\n",
        api.url
    );
    for (name, url) in &checks {
        config += &format!(
            "[checks.{name}]
             source = 'stripe'
             list = '/v1/subscriptions?status=all'
             database = '{url}'
             local = 'select id, status from subscriptions'
             compare = {{ status = 'object.status' }}\n"
        );
    }
    world.configure(&config);

    world.cli(None, &["check", "--connect"]).await.success();
    let processor = world.processor().await;
    for (name, _) in checks {
        let pass = processor.admin.pass(json!({ "check": name })).await;
        assert_eq!(
            json!([pass["state"], pass["found"]]),
            json!(["clean", 1]),
            "{pass}"
        );
    }
}
