//! What goes wrong in an expression. No message quotes a value from an event.

use std::error::Error as _;

use hookwell_providers::Unreadable;
use minijinja::ErrorKind;

/// Why an expression or a template does not compile.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct SyntaxError(pub(super) String);

/// Why an expression has no usable value for an event. Trying again cannot help.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum EvalError {
    /// Says which field, as the expression spells it.
    #[error("{0}")]
    Undefined(String),
    #[error(transparent)]
    Payload(#[from] Unreadable),
    #[error("the payload has no place for an object")]
    NoObject,
    #[error("`{expression}` is {found}, but {rule}")]
    Unfit {
        expression: String,
        found: &'static str,
        rule: &'static str,
    },
    #[error("the values in the URL make it invalid, or put `.` or `..` in its path")]
    UnsafeUrl,
    #[error("the expression does too much work")]
    OutOfFuel,
    #[error("{0}")]
    Invalid(String),
}

/// The starts of minijinja's messages that name only types. Others may quote a value.
const QUOTES_NO_VALUE: &[&str] = &[
    "tried to use ",
    "cannot calculate length ",
    "can only sum ",
    "value of type ",
];

impl From<minijinja::Error> for EvalError {
    fn from(error: minijinja::Error) -> Self {
        if let Some(cause) = error
            .source()
            .and_then(|source| source.downcast_ref::<Unreadable>())
        {
            return Self::Payload(cause.clone());
        }
        let detail = error.detail().unwrap_or_default();
        match error.kind() {
            ErrorKind::UndefinedError if detail.starts_with('`') => {
                Self::Undefined(detail.to_owned())
            }
            ErrorKind::UndefinedError => Self::Undefined("a value is undefined".to_owned()),
            ErrorKind::OutOfFuel => Self::OutOfFuel,
            kind if kind == ErrorKind::UnknownMethod
                || QUOTES_NO_VALUE
                    .iter()
                    .any(|start| detail.starts_with(start)) =>
            {
                Self::Invalid(format!("{kind}: {detail}"))
            }
            kind => {
                let code = (error.template_source().zip(error.range()))
                    .and_then(|(source, range)| source.get(range));
                Self::Invalid(
                    code.map_or_else(|| kind.to_string(), |code| format!("{kind} in `{code}`")),
                )
            }
        }
    }
}

impl From<minijinja::Error> for SyntaxError {
    fn from(error: minijinja::Error) -> Self {
        Self(format!(
            "invalid expression: {}",
            error.detail().unwrap_or("syntax error")
        ))
    }
}
