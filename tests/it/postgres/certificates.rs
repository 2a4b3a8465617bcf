//! Certificates as the Postgres manual makes them, which libpq accepts.

use hookwell_stack::Postgres;
use hookwell_tests::{World, certificate, openssl};

use super::migrate;
use crate::tls::serve_postgres_tls;

const NEW_KEY: &str = "-newkey rsa:2048 -nodes -keyout server.key";

/// Makes `server.crt` with these `openssl` commands, and serves it. The authorities are `own-ca` and `other-ca`.
async fn serving(commands: &[&str]) -> World {
    let world = World::builder("").private_postgres().build().await;
    for name in ["own", "other"] {
        certificate(world.directory(), name);
    }
    for command in commands {
        openssl(world.directory(), command);
    }
    serve_postgres_tls(&world).await;
    world
}

async fn connects(world: &World, host: &str, mode: &str, root: &str) -> bool {
    let url = world.database.url.replace("127.0.0.1", host);
    let by_url = migrate(
        world,
        &format!("{url}?sslmode={mode}&sslrootcert={root}"),
        &[],
    )
    .await;
    let by_variables = migrate(world, &url, &[("PGSSLMODE", mode), ("PGSSLROOTCERT", root)]).await;
    assert_eq!(
        by_url.code, by_variables.code,
        "{by_url:?} {by_variables:?}"
    );
    assert!(
        by_url.code == Some(0) || by_url.stderr.contains("certificate"),
        "{by_url:?}"
    );
    by_url.code == Some(0)
}

async fn assert_trusted_only_as_localhost_under(world: &World, root: &str) {
    assert!(connects(world, "localhost", "verify-full", root).await);
    assert!(connects(world, "127.0.0.1", "verify-ca", root).await);
    assert!(!connects(world, "127.0.0.1", "verify-full", root).await);
    assert!(!connects(world, "localhost", "verify-ca", "other-ca.crt").await);
}

#[tokio::test]
async fn a_self_signed_certificate_is_its_own_authority() {
    let world = serving(&[&format!(
        "req -x509 {NEW_KEY} -subj /CN=localhost -out server.crt"
    )])
    .await;
    assert_trusted_only_as_localhost_under(&world, "server.crt").await;
}

const REQUEST: &str =
    "req -new -newkey rsa:2048 -nodes -keyout server.key -subj /CN=localhost -out server.csr";
/// Before OpenSSL 3.2, this makes a certificate of version 1.
const SIGN: &str = "x509 -req -in server.csr -CA own-ca.crt -CAkey own-ca.key -out server.crt";

#[tokio::test]
async fn a_certificate_with_only_a_common_name_is_matched_by_it() {
    let world = serving(&[REQUEST, SIGN]).await;
    // An authority of the same name, with another key.
    openssl(
        world.directory(),
        "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -keyout twin.key -subj /CN=own-ca -out twin.crt",
    );
    assert_trusted_only_as_localhost_under(&world, "own-ca.crt").await;
    assert!(!connects(&world, "localhost", "verify-ca", "twin.crt").await);

    world
        .database
        .execute("alter system set ssl_max_protocol_version = 'TLSv1.2'")
        .await;
    world.postgres(Postgres::restart).await;
    assert!(connects(&world, "localhost", "verify-full", "own-ca.crt").await);
}

#[tokio::test]
async fn an_expired_certificate_is_refused_even_as_its_own_authority() {
    let world = serving(&[
        REQUEST,
        "x509 -req -in server.csr -signkey server.key -days 0 -out server.crt",
    ])
    .await;
    let made = hookwell_tests::unix_now();
    hookwell_tests::eventually("its one second to pass", async || {
        hookwell_tests::unix_now() > made
    })
    .await;
    assert!(!connects(&world, "localhost", "verify-ca", "server.crt").await);
}

#[tokio::test]
async fn alternative_names_overrule_the_common_name() {
    let names = "-subj /CN=localhost -addext subjectAltName=DNS:db.example,IP:127.0.0.1";
    let world = serving(&[&format!("req -x509 {NEW_KEY} {names} -out server.crt")]).await;
    assert!(connects(&world, "127.0.0.1", "verify-full", "server.crt").await);
    assert!(!connects(&world, "localhost", "verify-full", "server.crt").await);
}
