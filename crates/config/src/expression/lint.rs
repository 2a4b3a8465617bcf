//! Finds at load time the mistakes that minijinja would report only when an event arrives.

use minijinja::context;

use super::SyntaxError;
use super::engine::ENGINE;
use super::scope::{EVENT_FIELDS, VARIABLES};
use crate::error::suggest;

pub(super) fn check(source: &str) -> Result<(), SyntaxError> {
    if source.trim_start().starts_with("{{") {
        return Err(SyntaxError(
            "this is an expression, not a template; leave out `{{` and `}}`".to_owned(),
        ));
    }
    let mut paths = Vec::from_iter(
        ENGINE
            .compile_expression(source)?
            .undeclared_variables(true),
    );
    paths.sort();
    paths.iter().try_for_each(|path| check_variable(path))?;
    check_filters_and_tests(&without_strings(source))
}

fn check_variable(path: &str) -> Result<(), SyntaxError> {
    let mut names = path.split('.');
    let variable = names.next().unwrap_or_default();
    if !VARIABLES.contains(&variable) && !ENGINE.globals().any(|(name, _)| name == variable) {
        let hint = if variable == "null" {
            "write `none`".to_owned()
        } else {
            suggest(variable, VARIABLES)
        };
        return Err(SyntaxError(format!(
            "unknown variable `{variable}`; {hint}"
        )));
    }
    match names.next() {
        Some(field) if variable == "event" && !EVENT_FIELDS.contains(&field) => {
            Err(SyntaxError(format!(
                "`event` has no field `{field}`; {}",
                suggest(field, EVENT_FIELDS)
            )))
        }
        _ => Ok(()),
    }
}

/// minijinja keeps its syntax tree to itself, but a filter always follows `|` and a test `is`.
fn check_filters_and_tests(code: &str) -> Result<(), SyntaxError> {
    let filters = code.split('|').skip(1).map(|after| ("filter", after));
    let tests = code
        .split(" is ")
        .skip(1)
        .map(|after| ("test", after.trim_start().trim_start_matches("not ")));
    for (kind, after) in filters.chain(tests) {
        let mut words = after
            .trim_start()
            .split(|c: char| !c.is_alphanumeric() && c != '_');
        let name = words.next().unwrap_or_default();
        if !ENGINE
            .compile_expression_owned(format!("name is {kind}"))?
            .eval(context! { name })?
            .is_true()
        {
            return Err(SyntaxError(format!("unknown {kind} `{name}`")));
        }
    }
    Ok(())
}

fn without_strings(source: &str) -> String {
    let mut code = String::new();
    let mut quote = None;
    let mut chars = source.chars();
    while let Some(c) = chars.next() {
        match quote {
            None if c == '"' || c == '\'' => quote = Some(c),
            None => code.push(c),
            Some(_) if c == '\\' => _ = chars.next(),
            Some(open) if c == open => quote = None,
            Some(_) => {}
        }
    }
    code
}
