//! Expressions and templates: minijinja, strict and with fuel, seeing one event and nothing else.

mod engine;
mod error;
mod json;
mod lint;
mod scope;
mod template;
#[cfg(test)]
mod tests;
mod url;

use std::fmt;
use std::sync::Arc;

use hookwell_providers::safe_text;
use minijinja::Value;
use minijinja::value::ValueKind;

pub use self::error::{EvalError, SyntaxError};
pub use self::scope::{EventFields, Scope};
pub use self::template::Template;
pub use self::url::UrlTemplate;
use crate::Error;
use crate::node::Node;

const MAX_KEY_PARTS: usize = 32;
/// From here on, a float stands for more than one whole number.
const MAX_EXACT_FLOAT: f64 = (1u64 << 53) as f64;

/// A compiled expression. Cheap to clone.
#[derive(Clone)]
pub struct Expression(Arc<Compiled>);

struct Compiled {
    source: String,
    program: minijinja::Expression<'static, 'static>,
}

impl Expression {
    /// Refuses bad syntax, and names that no event could ever supply.
    pub fn compile(source: &str) -> Result<Self, SyntaxError> {
        lint::check(source)?;
        Ok(Self(Arc::new(Compiled {
            source: source.to_owned(),
            program: engine::compile(source)?,
        })))
    }

    pub fn source(&self) -> &str {
        &self.0.source
    }

    /// Whether the result is true, as `if` would judge it.
    pub fn eval_bool(&self, scope: &Scope) -> Result<bool, EvalError> {
        Ok(self.eval(scope)?.is_true())
    }

    pub fn eval_json(&self, scope: &Scope) -> Result<serde_json::Value, EvalError> {
        json::from_value(&self.eval(scope)?)
    }

    /// The parts of a business key, each made fit to store by [`safe_text`].
    pub fn eval_key(&self, scope: &Scope) -> Result<Vec<String>, EvalError> {
        self.key_parts(self.eval(scope)?)
    }

    /// Like [`eval_key`](Self::eval_key), where `none` means that there is no key.
    pub fn eval_optional_key(&self, scope: &Scope) -> Result<Option<Vec<String>>, EvalError> {
        Some(self.eval(scope)?)
            .filter(|value| !value.is_none())
            .map(|value| self.key_parts(value))
            .transpose()
    }

    fn key_parts(&self, value: Value) -> Result<Vec<String>, EvalError> {
        let parts = match value.kind() {
            ValueKind::Seq | ValueKind::Iterable => {
                value.try_iter()?.take(MAX_KEY_PARTS + 1).collect()
            }
            _ => vec![value],
        };
        let unfit = |found| {
            self.unfit(
                found,
                "a key is a string, a number or a list of up to 32 of them",
            )
        };
        match parts.len() {
            0 => return Err(unfit("an empty list")),
            1..=MAX_KEY_PARTS => {}
            _ => return Err(unfit("too long a list")),
        }
        let part = |value: &Value| match scalar_text(value).map_err(unfit)? {
            _ if value.kind() == ValueKind::Bool => Err(unfit("a boolean")),
            text if text.trim().is_empty() => Err(unfit("an empty string")),
            text => Ok(safe_text(text.as_bytes())),
        };
        parts.iter().map(part).collect()
    }

    fn eval_text(&self, scope: &Scope) -> Result<String, EvalError> {
        scalar_text(&self.eval(scope)?)
            .map_err(|found| self.unfit(found, "a template takes a string, a number or a boolean"))
    }

    fn eval(&self, scope: &Scope) -> Result<Value, EvalError> {
        self.0
            .program
            .eval(scope.variables())
            .map_err(EvalError::from)
    }

    fn unfit(&self, found: &'static str, rule: &'static str) -> EvalError {
        EvalError::Unfit {
            expression: self.source().trim().to_owned(),
            found,
            rule,
        }
    }

    pub(crate) fn is_constant(&self) -> bool {
        self.0.program.undeclared_variables(false).is_empty()
    }

    pub(crate) fn read(node: &Node<'_>) -> Result<Self, Error> {
        node.parse(Self::compile)
    }
}

/// The text of a string, number or boolean; otherwise what the value is instead.
fn scalar_text(value: &Value) -> Result<String, &'static str> {
    match value.kind() {
        ValueKind::Bool => Ok(value.is_true().to_string()),
        ValueKind::Number if !value.is_integer() => match f64::try_from(value.clone()) {
            // Rust prints 42.0 as 42.
            Ok(float) if float.abs() < MAX_EXACT_FLOAT => Ok(float.to_string()),
            _ => Err("a number too large to be exact"),
        },
        ValueKind::String | ValueKind::Number => Ok(value.to_string()),
        ValueKind::None => Err("none"),
        ValueKind::Seq | ValueKind::Iterable => Err("a list"),
        _ => Err("a map"),
    }
}

impl fmt::Debug for Expression {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Expression").field(&self.source()).finish()
    }
}
