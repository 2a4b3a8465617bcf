//! Patterns of event types.

use crate::Error;
use crate::node::Node;

/// Event types, in which `*` stands for any text, dots included. The default matches every type.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Patterns(Vec<String>);

impl Patterns {
    pub fn matches(&self, event_type: &str) -> bool {
        self.0.is_empty() || self.iter().any(|pattern| matches(pattern, event_type))
    }

    /// The patterns as written. None at all means every type.
    pub fn iter(&self) -> impl Iterator<Item = &str> {
        self.0.iter().map(String::as_str)
    }

    /// False only if no type can match both these patterns and `pattern`.
    pub(crate) fn may_overlap(&self, pattern: &str) -> bool {
        let Some((start, _)) = pattern.split_once('*') else {
            return self.matches(pattern);
        };
        self.0.is_empty()
            || self.iter().any(|own| match own.split_once('*') {
                Some((own, _)) => own.starts_with(start) || start.starts_with(own),
                None => matches(pattern, own),
            })
    }

    pub(crate) fn read(node: &Node<'_>) -> Result<Self, Error> {
        let patterns = node.list(|item| {
            let pattern = item.text()?;
            if !pattern.chars().all(|c| c.is_alphanumeric() || "*._-/:[]@+".contains(c)) {
                return Err(item.error(r#"expected one type or pattern, such as "invoice.*"; `*` is the only wildcard"#));
            }
            Ok(pattern.to_owned())
        })?;
        if node.is_set() && patterns.is_empty() {
            return Err(
                node.error("an empty list matches nothing; leave the key out to match every type")
            );
        }
        Ok(Self(patterns))
    }
}

fn matches(pattern: &str, text: &str) -> bool {
    let Some((start, pattern)) = pattern.split_once('*') else {
        return pattern == text;
    };
    let (middle, end) = pattern.rsplit_once('*').unwrap_or(("", pattern));
    text.strip_prefix(start)
        .and_then(|rest| rest.strip_suffix(end))
        .and_then(|rest| {
            middle.split('*').try_fold(rest, |rest, part| {
                Some(&rest[rest.find(part)? + part.len()..])
            })
        })
        .is_some()
}
