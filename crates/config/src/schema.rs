//! The config's JSON Schema, for editors.

pub const SCHEMA: &str = include_str!("../hookwell.schema.json");

#[cfg(test)]
pub(crate) mod tests {
    use std::cell::RefCell;
    use std::collections::{BTreeMap, BTreeSet};

    use hookwell_providers::Provider;
    use serde_json::Value;

    use crate::Config;

    thread_local! {
        static SEEN: RefCell<BTreeMap<String, BTreeSet<String>>> = RefCell::default();
    }

    /// Notes the keys that loading allows in a table.
    pub(crate) fn saw(table: &str, keys: &[&str]) {
        SEEN.with_borrow_mut(|seen| {
            seen.insert(
                table.to_owned(),
                keys.iter().map(|key| (*key).to_owned()).collect(),
            )
        });
    }

    const EVERY_TABLE: &str = "
ingest.tls = { cert_file = 'a', key_file = 'b' }
admin.token.env = 'A'
drill.state.url = 'http://localhost'
alerts.a = { kind = 'slack', url.env = 'A' }
checks.a = { source = 'a', list = { path = '/', next.by = 'link_header' }, database = 'ledger', local = 'a' }
[sources.a]
provider = 'custom'
secrets = [{ env = 'A' }]
signature.header = 'X'
event.id = 'payload.id'
api = { token = 't', url = 'http://localhost' }
reconcile.list = { path = '/', time = 't' }
[effects]
a = { source = 'a', http.url = 'http://localhost', on = 'a', latest_only = { per = 'object.a', version = 'object.b' }, breaker = {} }
b = { source = 'a', sql = { database = 'ledger', statement = 'a' }, fetch.url = '/a', after = { effect = 'a', object = 'object.a' } }
c = { source = 'a', handler.name = 'a' }
";

    /// The alternative of a schema that describes a table.
    fn table<'a>(root: &'a Value, schema: &'a Value) -> Option<&'a Value> {
        if let Some(reference) = schema["$ref"].as_str() {
            return table(root, root.pointer(&reference[1..])?);
        }
        match schema["anyOf"].as_array() {
            Some(choices) => choices.iter().find_map(|choice| table(root, choice)),
            None => Some(schema).filter(|schema| schema["type"] == "object"),
        }
    }

    #[test]
    fn the_schema_has_exactly_the_keys_and_providers_that_loading_allows() {
        let root: Value = serde_json::from_str(super::SCHEMA).unwrap();
        Config::parse(EVERY_TABLE, "hookwell.toml").unwrap();
        let seen = SEEN.take();
        assert!(seen.len() > 25);
        for (path, keys) in seen {
            let steps = path.split('.').filter(|step| !step.is_empty());
            let schema = steps.fold(&root, |schema, step| {
                let inner = schema["properties"].get(step.trim_end_matches("[0]"));
                table(&root, inner.unwrap_or(&schema["additionalProperties"])).expect(&path)
            });
            let described = schema["properties"]
                .as_object()
                .expect(&path)
                .keys()
                .cloned();
            assert_eq!(described.collect::<BTreeSet<_>>(), keys, "{path}");
        }
        let providers: Value = Provider::ALL
            .iter()
            .map(|provider| provider.name())
            .collect();
        assert_eq!(
            root["properties"]["sources"]["additionalProperties"]["properties"]["provider"]["enum"],
            providers
        );
    }
}
