use toml::{Table, Value};

use crate::Provider;

pub const ADMIN_TOKEN: &str = "test-admin-token-0123456789abcdef";

/// One source for each provider, named after it.
pub(crate) fn sources() -> Table {
    let each = [Provider::Stripe, Provider::GitHub, Provider::Standard].map(|provider| {
        let (name, secret) = (provider.name(), provider.secret());
        format!("[sources.{name}]\nprovider = '{name}'\nsecrets = ['{secret}']\n")
    });
    parse(&each.concat())
}

pub(crate) fn parse(text: &str) -> Table {
    text.parse()
        .unwrap_or_else(|error| panic!("{error}\nin\n{text}"))
}

/// Lays `over` on `base`, table by table.
pub(crate) fn merge(base: &mut Table, over: Table) {
    for (key, value) in over {
        match (base.get_mut(&key), value) {
            (Some(Value::Table(base)), Value::Table(over)) => merge(base, over),
            (_, value) => drop(base.insert(key, value)),
        }
    }
}
