//! `[checks.NAME]`: comparing the provider's objects with the user's rows.

use std::collections::BTreeMap;
use std::time::Duration;

use crate::list::api_path;
use crate::node::Node;
use crate::{Effect, Error, Expression, List, Next, Place, Source, SqlDatabase};

#[derive(Clone, Debug)]
pub struct Check {
    pub name: String,
    pub source: String,
    pub list: List,
    /// The path of one object, with `{id}` in it.
    pub get: String,
    pub database: SqlDatabase,
    pub local: String,
    /// For each column, what it should hold.
    pub compare: Vec<(String, Expression)>,
    pub when: Option<Expression>,
    pub every: Duration,
    /// An effect that takes this source.
    pub repair: Option<String>,
    pub place: Place,
}

impl Check {
    pub(crate) fn read(
        name: &str,
        node: &Node<'_>,
        sources: &BTreeMap<String, Source>,
        effects: &BTreeMap<String, Effect>,
    ) -> Result<Self, Error> {
        let name = node.check_name(name)?;
        let [
            source_name,
            list_node,
            get,
            database,
            local,
            compare,
            when,
            every,
            repair,
        ] = node.fields([
            "source", "list", "get", "database", "local", "compare", "when", "every", "repair",
        ])?;
        let source = source_name.one_of("source", sources)?;
        if source.api.is_none() {
            return Err(source_name
                .error(r#"that source needs `api = { token = { env = "…" } }` to list from"#));
        }
        if list_node.as_str().is_none() {
            list_node.fields(["path", "items", "id", "next", "more"])?;
        }
        let list = List::read(&list_node, source.provider)?;
        if matches!(list.next, Next::Time { .. }) {
            return Err(list_node
                .get("next")
                .error("only a list of events can be paged by time"));
        }
        let collection = list
            .path
            .split('?')
            .next()
            .unwrap_or_default()
            .trim_end_matches('/');
        let get = get.or(format!("{collection}/{{id}}"), |node| {
            match node.parse(api_path)? {
                path if path.contains("{id}") => Ok(path.to_owned()),
                _ => Err(node.error("needs `{id}` where the object's id goes")),
            }
        })?;
        let column =
            |(name, node): (&str, Node<'_>)| Ok((name.to_owned(), Expression::read(&node)?));
        Ok(Self {
            name,
            source: source.name.clone(),
            list,
            get,
            database: SqlDatabase::read(&database)?,
            local: local.text()?.to_owned(),
            compare: compare
                .entries()?
                .into_iter()
                .map(column)
                .collect::<Result<_, Error>>()?,
            when: when.optional(Expression::read)?,
            every: every.or(Duration::from_secs(3600), |node| {
                node.duration("100ms", "365d")
            })?,
            repair: repair.optional(|node| match node.one_of("effect", effects)? {
                effect if effect.sources.contains(&source.name) => Ok(effect.name.clone()),
                _ => Err(node.error(format!(
                    "that effect does not take source `{}`",
                    source.name
                ))),
            })?,
            place: node.place(),
        })
    }
}
