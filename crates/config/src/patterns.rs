//! Patterns of event types.

use hookwell_providers::Provider;

use crate::Error;
use crate::node::Node;

/// Event types, in which `*` stands for any text, dots included. The default matches every type.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Patterns {
    written: Vec<String>,
    /// `issues` also matches `issues.opened`.
    covers_actions: bool,
}

impl Patterns {
    pub fn matches(&self, event_type: &str) -> bool {
        let name = self.name_of(event_type);
        self.written.is_empty()
            || self
                .iter()
                .any(|pattern| matches(pattern, event_type) || pattern == name)
    }

    /// The patterns as written. None at all means every type.
    pub fn iter(&self) -> impl Iterator<Item = &str> {
        self.written.iter().map(String::as_str)
    }

    /// The same patterns, for the types of one provider.
    pub fn for_provider(&self, provider: Provider) -> Self {
        Self {
            covers_actions: provider.has_actions(),
            ..self.clone()
        }
    }

    fn name_of<'a>(&self, event_type: &'a str) -> &'a str {
        event_type
            .split_once('.')
            .filter(|_| self.covers_actions)
            .map_or(event_type, |(name, _)| name)
    }

    /// False only if no type can match both these patterns and `pattern`.
    pub(crate) fn may_overlap(&self, pattern: &str) -> bool {
        let with_actions = |pattern: &str| {
            let bare = self.covers_actions && !pattern.contains(['.', '*']);
            [
                Some(pattern.to_owned()),
                bare.then(|| format!("{pattern}.*")),
            ]
            .into_iter()
            .flatten()
        };
        let overlap = |own: &str, other: &str| match (own.split_once('*'), other.split_once('*')) {
            (Some((own, _)), Some((other, _))) => own.starts_with(other) || other.starts_with(own),
            (_, None) => matches(own, other),
            (None, _) => matches(other, own),
        };
        self.written.is_empty()
            || self
                .iter()
                .flat_map(with_actions)
                .any(|own| with_actions(pattern).any(|other| overlap(&own, &other)))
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
        Ok(Self {
            written: patterns,
            covers_actions: false,
        })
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
