use hookwell_providers::{Provider, Unreadable, digest};
use serde_json::json;

use super::*;

fn scope_of(body: String) -> Scope {
    let event = EventFields {
        id: "evt_1".into(),
        ..EventFields::default()
    };
    Scope::new(
        event,
        [("X-Kind", "a")].into_iter().collect(),
        Provider::STRIPE,
        body.into(),
    )
}

fn scope() -> Scope {
    let object = json!({"id": "in_1", "n": 42, "card": 4242424242424242u64, "name": "hunter2", "null": null, "items": [{"id": "a"}, {"id": "b"}]});
    scope_of(json!({"data": {"object": object}}).to_string())
}

fn compile(source: &str) -> Expression {
    Expression::compile(source).unwrap()
}

#[test]
fn expressions_see_the_event() {
    let source = "[event.id, event.account, headers['x-KIND'], object.n + 1, object.items[-1], payload.data.object.id,
        object.items | map(attribute='id') | join('|'), object.nope | default(0), object.nope is defined,
        object.null is none, 'id' in object, object.items[0] == {'id': 'a'}, object.items[0] | tojson, object.n | string]";
    let expected = json!(["evt_1", null, "a", 43, {"id": "b"}, "in_1", "a|b", 0, false, true, true, true, r#"{"id": "a"}"#, "42"]);
    assert_eq!(compile(source).eval_json(&scope()), Ok(expected));
    assert_eq!(compile("object.n > 42").eval_bool(&scope()), Ok(false));
    assert_eq!(
        compile("event.digest").eval_key(&scope()),
        Ok(vec![digest(scope().body())])
    );
}

#[test]
fn a_typo_is_an_error_that_names_the_field() {
    let uses = [
        "@",
        "@ == 1",
        "not @",
        "@.id",
        "@ is none",
        "@ in [1]",
        "@ | lower",
        "@ | string",
        "@ | int",
        "@ | length",
        "@ ~ 'a'",
        "[1, @]",
        "{'a': [@]}",
        "[1, @] | join('-')",
        "{'a': @} | tojson",
        "@ is startingwith('a')",
        "@ is eq(1)",
        "@ is in([1])",
        "@ | bool",
    ];
    for source in uses.map(|source| source.replace('@', "object.typo")) {
        let error = compile(&source).eval_bool(&scope()).expect_err(&source);
        assert!(
            error.to_string().contains("object.typo"),
            "{source}: {error}"
        );
    }
}

#[test]
fn errors_quote_no_value() {
    for source in [
        "object.name | int",
        "object.name + 1",
        "object.card // 0",
        "object.card ** 99",
        "object.name.x()",
        "[1] | map(object.name) | list",
    ] {
        let error = compile(source)
            .eval_json(&scope())
            .expect_err(source)
            .to_string();
        assert!(
            !error.contains("hunter2") && !error.contains("4242"),
            "{error}"
        );
    }
    assert!(!format!("{:?}", scope()).contains("hunter2"));
}

#[test]
fn runaway_work_is_stopped() {
    let source = "range(100000) | map('string') | map('indent', 9999, true) | list";
    assert_eq!(
        compile(source).eval_bool(&scope()),
        Err(EvalError::OutOfFuel)
    );
}

#[test]
fn keys_are_strings_numbers_or_lists_of_them() {
    let key = |source| compile(source).eval_key(&scope());
    for same in ["object.n", "'42'", "42.0", "[42]"] {
        assert_eq!(key(same).unwrap(), ["42"]);
    }
    assert_eq!(key("[object.id, 1.5]").unwrap(), ["in_1", "1.5"]);
    for unfit in [
        "''",
        "[]",
        "object.null",
        "[1, '']",
        "[[1]]",
        "object",
        "true",
        "1e30",
        "event.object_id",
    ] {
        assert!(
            matches!(key(unfit), Err(EvalError::Unfit { .. })),
            "{unfit}"
        );
    }
}

#[test]
fn an_unreadable_body_fails_only_what_reads_it() {
    let scope = scope_of("oops".into());
    assert_eq!(compile("event.id == 'evt_1'").eval_bool(&scope), Ok(true));
    let error = compile("payload is defined").eval_bool(&scope);
    assert!(
        matches!(error, Err(EvalError::Payload(Unreadable::NotJson { .. }))),
        "{error:?}"
    );
}

#[test]
fn a_fetched_object_takes_the_old_ones_place() {
    let old = scope();
    let new = old.with_object(json!({"n": 7})).unwrap();
    assert_eq!(new.payload(), Ok(&json!({"data": {"object": {"n": 7}}})));
    assert_eq!(compile("object.n").eval_json(&new), Ok(json!(7)));
    assert_eq!(old.object().unwrap().unwrap()["n"], 42);
}

#[test]
fn header_templates_refuse_line_breaks() {
    let render = |source| Template::compile(source).unwrap().render(&scope());
    assert_eq!(
        render("a {{ object.n }}{{ '}}' }} {{ true }}").unwrap(),
        "a 42}} true"
    );
    assert!(render(r"{{ 'a\r\nb: c' }}").is_err());
    assert!(render("{{ object.null }}").is_err());
}

#[test]
fn values_cannot_redirect_a_url() {
    let template =
        UrlTemplate::compile("http://localhost/a/{{ payload }}/b?q={{ payload }}").unwrap();
    let render = |value| template.render(&scope_of(json!(value).to_string()));
    assert_eq!(
        render("../é?&#").unwrap().as_str(),
        "http://localhost/a/..%2F%C3%A9%3F%26%23/b?q=..%2F%C3%A9%3F%26%23"
    );
    assert_eq!(render(".."), Err(EvalError::UnsafeUrl));
    assert_eq!(render("."), Err(EvalError::UnsafeUrl));
    assert!(render("").is_err());
    for open in [
        "{{ payload }}",
        "http://{{ payload }}/",
        "http://h{{ payload }}",
        "http://h:{{ payload }}/",
        "http:///h{{ payload }}",
    ] {
        assert!(UrlTemplate::compile(open).is_err(), "{open}");
    }
}
