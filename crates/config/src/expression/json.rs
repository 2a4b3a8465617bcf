//! Shows parsed JSON to expressions without copying it, and turns their results into JSON.

use std::fmt;
use std::sync::Arc;

use minijinja::Value;
use minijinja::value::{Enumerator, Object, ObjectRepr, Serde};
use serde_json::Value as JsonValue;

use super::EvalError;

/// An object or array within a payload.
pub(super) struct Json {
    root: Arc<JsonValue>,
    path: Vec<Value>,
}

impl Json {
    /// The value at a JSON pointer.
    pub fn at(root: &Arc<JsonValue>, pointer: &str) -> Option<Value> {
        let path = pointer.split('/').skip(1).map(Value::from).collect();
        Self {
            root: Arc::clone(root),
            path,
        }
        .into_value()
    }

    fn node(&self) -> Option<&JsonValue> {
        self.path
            .iter()
            .try_fold(&*self.root, |node, key| match node {
                JsonValue::Array(items) => {
                    items.get(key.as_usize().or_else(|| key.as_str()?.parse().ok())?)
                }
                _ => node.get(key.as_str()?),
            })
    }

    fn into_value(self) -> Option<Value> {
        Some(match self.node()? {
            JsonValue::Array(_) | JsonValue::Object(_) => Value::from_object(self),
            scalar => Value::from(Serde(scalar)),
        })
    }
}

impl Object for Json {
    fn repr(self: &Arc<Self>) -> ObjectRepr {
        match self.node() {
            Some(JsonValue::Array(_)) => ObjectRepr::Seq,
            _ => ObjectRepr::Map,
        }
    }

    fn get_value(self: &Arc<Self>, key: &Value) -> Option<Value> {
        let path = self.path.iter().chain([key]).cloned().collect();
        Self {
            root: Arc::clone(&self.root),
            path,
        }
        .into_value()
    }

    fn enumerate(self: &Arc<Self>) -> Enumerator {
        match self.node() {
            Some(JsonValue::Array(items)) => Enumerator::Seq(items.len()),
            Some(JsonValue::Object(fields)) => {
                Enumerator::Values(fields.keys().map(|key| Value::from(key.as_str())).collect())
            }
            _ => Enumerator::Empty,
        }
    }
}

impl fmt::Debug for Json {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Json").finish_non_exhaustive()
    }
}

pub(super) fn from_value(value: &Value) -> Result<JsonValue, EvalError> {
    if let Some(node) = value.downcast_object_ref().and_then(Json::node) {
        return Ok(node.clone());
    }
    serde_json::to_value(value)
        .map_err(|_| EvalError::Invalid("the result cannot be written as JSON".to_owned()))
}
