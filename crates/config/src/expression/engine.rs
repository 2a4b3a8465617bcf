//! The one minijinja environment. It has no loader and no access to files or variables.

use std::sync::LazyLock;

use minijinja::value::{Rest, ValueKind};
use minijinja::{Environment, Error, State, UndefinedBehavior, Value, filters, tests};

use super::json::Json;

/// One unit pays for an instruction or 64 bytes: enough for a few passes over a 25 MB body.
const FUEL: u64 = 2_000_000;

pub(super) static ENGINE: LazyLock<Environment<'static>> = LazyLock::new(|| {
    let mut engine = Environment::new();
    engine.set_undefined_behavior(UndefinedBehavior::Strict);
    engine.set_fuel(Some(FUEL));
    // Makes errors name the undefined field, in release builds too.
    engine.set_debug(true);
    engine.remove_global("debug");
    engine.add_filter("_defined", |value: Value| defined(&value).map(|()| value));
    // Even in strict mode these take a typo for an empty string, a null or a plain "no".
    macro_rules! guard {
        ($add:ident: $($name:literal => $builtin:path),* $(,)?) => {$(
            engine.$add($name, guarded(Value::from_function($builtin)));
        )*};
    }
    guard!(add_filter: "join" => filters::join, "tojson" => filters::tojson, "string" => filters::string);
    guard!(add_test:
        "none" => tests::is_none, "true" => tests::is_true, "false" => tests::is_false,
        "boolean" => tests::is_boolean, "number" => tests::is_number, "integer" => tests::is_integer,
        "string" => tests::is_string, "sequence" => tests::is_sequence, "mapping" => tests::is_mapping,
        "eq" => tests::is_eq, "ne" => tests::is_ne, "in" => tests::is_in,
    );
    engine
});

/// Compiles `source` so that its result is defined throughout, or an error.
pub(super) fn compile(source: &str) -> Result<minijinja::Expression<'static, 'static>, Error> {
    // Checked inside the engine, as only there is it known which field an undefined value came from.
    ENGINE.compile_expression_owned(format!("({source})|_defined"))
}

fn guarded(builtin: Value) -> impl Fn(&mut State<'_, '_>, Rest<Value>) -> Result<Value, Error> {
    move |state, arguments| {
        arguments.iter().try_for_each(defined)?;
        builtin.call(state, &arguments)
    }
}

fn defined(value: &Value) -> Result<(), Error> {
    match value.kind() {
        // Fails with an error that remembers the value's origin.
        ValueKind::Undefined => value.get_attr("").map(drop),
        _ if value.downcast_object_ref::<Json>().is_some() => Ok(()),
        ValueKind::Seq | ValueKind::Iterable => value
            .try_iter()?
            .checked()
            .try_for_each(|item| defined(&item?)),
        ValueKind::Map => value.try_iter()?.try_for_each(|key| {
            defined(&key)?;
            defined(&value.get_item(&key)?)
        }),
        _ => Ok(()),
    }
}
