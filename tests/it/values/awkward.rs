//! A seeded mix of awkward values goes through a key, a condition, a body and a parameter. Postgres's own `jsonb`, whose
//! numbers are exact, is the judge of what equals what.

use std::collections::BTreeMap;

use fastrand::Rng;
use hookwell_tests::{Webhook, World};
use serde_json::json;

use crate::common::text;

const CONFIG: &str = r#"
[effects]
key = { source = 'standard', once_per = "'key:' ~ payload.v", http.url = '$DESTINATION/key' }
condition = { source = 'standard', when = 'payload.v > 500', http.url = '$DESTINATION/condition' }
body = { source = 'standard', http = { url = '$DESTINATION/body', body = "{'v': payload.v}" } }
[effects.parameter]
source = 'standard'
sql = { database = 'ledger', statement = 'insert into bound values ($1, $2)', params = ['event.id', 'payload.v'] }
"#;

struct Case {
    webhook: Webhook,
    /// The JSON that the sender meant. None if its bytes mean nothing.
    meant: Option<String>,
}

/// Each stem comes with several last digits, so that rounding would merge them.
fn number(rng: &mut Rng) -> String {
    let stems = [
        "",
        "49",
        "50",
        "-50",
        "500.00000000000000000",
        "499.99999999999999999",
        "900719925474099",
        "1.12345678901234567",
        "12345678901234567890123456789012345678901",
        "0.00000000000000000000000",
    ];
    format!("{}{}", rng.choice(stems).unwrap(), rng.u8(..4))
}

fn case(id: &str, rng: &mut Rng) -> Case {
    let json = |value: String| Case {
        webhook: Webhook::standard(id, format!(r#"{{"v": {value}}}"#)),
        meant: Some(value),
    };
    // A letter in UTF-8 and in the charset, from the charsets' published tables.
    let letters: [(&str, &str, &[u8]); 6] = [
        ("windows-1252", "Ä", b"\xC4"),
        ("windows-1252", "€", b"\x80"),
        ("iso-8859-2", "Ő", b"\xD5"),
        ("windows-1251", "Д", b"\xC4"),
        ("shift_jis", "あ", b"\x82\xA0"),
        ("utf-8", "Ö", b"\xC3\x96"),
    ];
    match rng.u8(..10) {
        0 => json(
            rng.choice([
                "null",
                r#""None""#,
                r#""null""#,
                r#""\ufffd""#,
                r#""\udbfc\udc3d""#,
            ])
            .unwrap()
            .into(),
        ),
        1..=3 => json(number(rng)),
        4 | 5 => json(format!(r#""{}""#, number(rng))),
        kind => {
            let (charset, letter, bytes) = rng.choice(letters).unwrap();
            let is_declared = rng.u8(..4) > 0;
            let (media, body) = match kind % 2 {
                0 => ("json", [br#"{"v": "B"#, bytes, br#"R"}"#].concat()),
                _ => (
                    "x-www-form-urlencoded",
                    format!(
                        "v=B{}R",
                        bytes
                            .iter()
                            .map(|byte| format!("%{byte:02X}"))
                            .collect::<String>()
                    )
                    .into(),
                ),
            };
            let parameter = if is_declared {
                format!("; charset={charset}")
            } else {
                String::new()
            };
            Case {
                webhook: Webhook::standard(id, body)
                    .header("content-type", &format!("application/{media}{parameter}")),
                meant: (is_declared || charset == "utf-8")
                    .then(|| json!(format!("B{letter}R")).to_string()),
            }
        }
    }
}

#[tokio::test]
async fn each_value_arrives_exact_or_fails_aloud_and_no_two_become_one() {
    let seed = std::env::var("SEED").map_or(11, |seed| seed.parse().unwrap());
    let mut rng = Rng::with_seed(seed);
    let cases: BTreeMap<_, _> = (0..200)
        .map(|n| format!("e{n}"))
        .map(|id| (id.clone(), case(&id, &mut rng)))
        .collect();
    let (world, ingest, processor) = World::running(CONFIG).await;
    let tables = "create table bound (id text, v jsonb); create table seen (id text, meant jsonb, body jsonb, key text, passed bool)";
    world.database.execute(tables).await;
    ingest
        .accept_all(
            &cases
                .values()
                .map(|case| case.webhook.clone())
                .collect::<Vec<_>>(),
        )
        .await;
    world.settle(cases.len() as u64).await;

    let (requests, client) = (world.destination.requests(), world.database.connect().await);
    for listed in processor.admin.events("").await {
        let (event, id) = (
            processor.admin.detail(&listed).await,
            text(&listed["event_id"]),
        );
        let run = |effect: &str| {
            event["runs"]
                .as_array()
                .unwrap()
                .iter()
                .find(|run| run["effect"] == effect)
        };
        let failed = |effect| run(effect).is_some_and(|run| run["state"] == "failed");
        let sent = |path: &str| {
            requests
                .iter()
                .find(|request| request.target == path && request.event_id() == id)
        };
        let meant = cases[id].meant.as_deref();
        let is_number = meant.is_some_and(|meant| meant.trim_matches('"').parse::<f64>().is_ok());
        let expected = [
            meant.is_none_or(|meant| meant == "null"),
            !is_number,
            meant.is_none(),
            meant.is_none(),
        ];
        assert_eq!(
            ["key", "condition", "body", "parameter"].map(failed),
            expected,
            "seed {seed}: {meant:?} in {event}"
        );

        let body = sent("/body").map(|request| String::from_utf8(request.body.to_vec()).unwrap());
        let key = run("key")
            .filter(|_| !failed("key"))
            .map(|run| text(&run["id"]));
        let passed = is_number.then(|| sent("/condition").is_some());
        let insert =
            "insert into seen values ($1, $2::text::jsonb, $3::text::jsonb -> 'v', $4, $5)";
        client
            .execute(insert, &[&id, &meant, &body, &key, &passed])
            .await
            .unwrap();
    }
    for (wrong, query) in [
        (
            "bodies",
            "select * from seen where body is distinct from meant",
        ),
        (
            "parameters",
            "select * from seen left join bound using (id) where v is distinct from nullif(meant, 'null')",
        ),
        (
            "conditions",
            "select * from seen where case when passed is not null then passed <> ((meant #>> '{}')::numeric > 500) end",
        ),
        // 42 and "42" are one key.
        (
            "merged keys",
            "select array_agg(meant) from seen where key is not null group by key having count(distinct meant #>> '{}') > 1",
        ),
        (
            "split keys",
            "select meant::text from seen where key is not null group by 1 having count(distinct key) > 1",
        ),
    ] {
        let rows = world.database.rows(query).await;
        assert!(rows.is_empty(), "seed {seed}: {wrong}: {rows:?}");
    }
}
