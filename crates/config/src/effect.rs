//! `[effects.NAME]`: one business action, and which events cause it.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use crate::node::Node;
use crate::{
    After, Breaker, Error, Expression, Fetch, Http, Impact, LatestOnly, Patterns, Place, Rate,
    Source, Sql, SqlDatabase,
};

#[derive(Clone, Debug)]
pub struct Effect {
    pub name: String,
    /// Names of configured sources: at least one, and none twice.
    pub sources: Vec<String>,
    /// See [`Effect::takes`].
    pub on: Patterns,
    /// `on`, as each source's provider reads it.
    on_by_source: BTreeMap<String, Patterns>,
    pub when: Option<Expression>,
    pub once_per: Option<Expression>,
    pub latest_only: Option<LatestOnly>,
    pub fetch: Option<Fetch>,
    pub after: Option<After>,
    /// Across all replicas, as are `rate` and `breaker`.
    pub concurrency: Option<u32>,
    pub rate: Option<Rate>,
    pub breaker: Option<Breaker>,
    pub renamed_from: Option<String>,
    pub impact: Impact,
    /// How long a run may stay unfinished before that is an incident.
    pub alert_after: Duration,
    pub retry: Retry,
    /// For one attempt.
    pub timeout: Duration,
    pub action: Action,
    pub place: Place,
}

#[derive(Clone, Debug)]
pub enum Action {
    Http(Box<Http>),
    Sql(Box<Sql>),
    Handler(Box<Handler>),
}

/// Rust code registered with the processor library.
#[derive(Clone, Debug)]
pub struct Handler {
    pub name: String,
    pub database: SqlDatabase,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Retry {
    /// Counts the first.
    pub attempts: u32,
    pub initial: Duration,
    /// At least `initial`.
    pub max: Duration,
    /// At least 1.
    pub factor: f64,
}

impl Effect {
    /// Whether it is for events of this source and type.
    pub fn takes(&self, source: &str, event_type: &str) -> bool {
        self.on_by_source
            .get(source)
            .is_some_and(|on| on.matches(event_type))
    }

    pub(crate) fn read(
        name: &str,
        node: &Node<'_>,
        sources: &BTreeMap<String, Source>,
    ) -> Result<Self, Error> {
        let name = node.check_name(name)?;
        let [
            source,
            on,
            when,
            once_per,
            latest_only,
            fetch,
            after,
            retry,
            timeout,
            concurrency,
            rate,
            breaker,
            renamed_from,
            http,
            sql,
            handler,
            impact,
            alert_after,
        ] = node.fields([
            "source",
            "on",
            "when",
            "once_per",
            "latest_only",
            "fetch",
            "after",
            "retry",
            "timeout",
            "concurrency",
            "rate",
            "breaker",
            "renamed_from",
            "http",
            "sql",
            "handler",
            "impact",
            "alert_after",
        ])?;
        let sources = read_sources(&source, sources)?;
        let action = match (http.is_set(), sql.is_set(), handler.is_set()) {
            (true, false, false) => Action::Http(Box::new(Http::read(&http, &sources)?)),
            (false, true, false) => Action::Sql(Box::new(Sql::read(&sql)?)),
            (false, false, true) => Action::Handler(Box::new(Handler::read(&handler)?)),
            (false, false, false) => {
                return Err(node.error("needs an action: `http`, `sql` or `handler`"));
            }
            (has_http, ..) => {
                let first = if has_http { "http" } else { "sql" };
                let second = if handler.is_set() { handler } else { sql };
                return Err(second.error(format!(
                    "an effect has one action, and this one also has `{first}`; make it two effects"
                )));
            }
        };
        let latest_only = latest_only.feature(|node| {
            if once_per.is_set() {
                return Err(node.error(
                    "cannot be combined with `once_per`, under which later events do nothing",
                ));
            }
            if !on.is_set() {
                return Err(
                    node.error("needs `on`: the types whose events carry the object's state")
                );
            }
            LatestOnly::read(node, &sources)
        })?;
        let patterns = Patterns::read(&on)?;
        let arrives = |pattern: &&str| {
            sources
                .iter()
                .any(|source| source.types.may_overlap(pattern))
        };
        if let Some(pattern) = patterns.iter().find(|pattern| !arrives(pattern)) {
            return Err(on.error(format!(
                r#"`{pattern}` would never arrive; add "{pattern}" to the source's `types`"#
            )));
        }
        Ok(Self {
            name,
            latest_only,
            fetch: fetch.feature(|node| Fetch::read(node, &sources))?,
            after: after.optional(After::read)?,
            concurrency: concurrency.optional(|node| node.integer(1..=100_000))?,
            rate: rate.optional(Rate::read)?,
            breaker: Breaker::read(&breaker)?,
            impact: impact.or(Impact::Normal, Impact::read)?,
            alert_after: alert_after.or(Duration::from_secs(600), |node| {
                node.duration("1ms", "365d")
            })?,
            renamed_from: renamed_from.optional(|node| node.check_name(node.text()?))?,
            sources: sources.iter().map(|source| source.name.clone()).collect(),
            on_by_source: sources
                .iter()
                .map(|source| (source.name.clone(), patterns.for_provider(source.provider)))
                .collect(),
            on: patterns,
            when: when.optional(Expression::read)?,
            once_per: once_per.optional(read_key)?,
            retry: Retry::read(&retry)?,
            timeout: timeout.or(Duration::from_secs(30), |node| node.duration("1ms", "1h"))?,
            action,
            place: node.place(),
        })
    }
}

fn read_sources<'a>(
    node: &Node<'_>,
    known: &'a BTreeMap<String, Source>,
) -> Result<Vec<&'a Source>, Error> {
    let mut sources = node.list(|item| item.one_of("source", known))?;
    if sources.is_empty() {
        return Err(node.error("needs the name of a source, or a list of them"));
    }
    sources.sort_by_key(|source| &source.name);
    sources.dedup_by_key(|source| &source.name);
    Ok(sources)
}

fn read_key(node: &Node<'_>) -> Result<Expression, Error> {
    if node.value.is_some_and(|value| value.is_array()) {
        return Err(
            node.error(r#"write the list inside one expression: "[object.customer, object.id]""#)
        );
    }
    match Expression::read(node)? {
        key if key.is_constant() => Err(node.error(r#"is the same for every event, so only the first would be performed; use a field, such as "object.id""#)),
        key => Ok(key),
    }
}

impl Default for Retry {
    fn default() -> Self {
        Self {
            attempts: 20,
            initial: Duration::from_secs(5),
            max: Duration::from_secs(8 * 3600),
            factor: 2.0,
        }
    }
}

impl Retry {
    fn read(node: &Node<'_>) -> Result<Self, Error> {
        let [attempts, initial, max, factor] =
            node.fields(["attempts", "initial", "max", "factor"])?;
        let default = Self::default();
        let delay = |node: &Node<'_>| node.duration("1ms", "30d");
        // A default gives way to the bound that is written.
        let (initial, max) = match (initial.optional(delay)?, max.optional(delay)?) {
            (Some(first), Some(last)) if last < first => {
                return Err(max.error("must be at least `initial`"));
            }
            (Some(first), last) => (first, last.unwrap_or(default.max.max(first))),
            (None, Some(last)) => (default.initial.min(last), last),
            (None, None) => (default.initial, default.max),
        };
        Ok(Self {
            attempts: attempts.or(default.attempts, |node| node.integer(1..=1_000_000))?,
            initial,
            max,
            factor: factor.or(default.factor, |node| node.number(1.0..=100.0))?,
        })
    }
}

impl Handler {
    fn read(node: &Node<'_>) -> Result<Self, Error> {
        if node.as_str().is_some() {
            return Ok(Self {
                name: node.text()?.to_owned(),
                database: SqlDatabase::Ledger,
            });
        }
        let [name, database] = node.fields(["name", "database"])?;
        Ok(Self {
            name: name.text()?.to_owned(),
            database: database.or(SqlDatabase::Ledger, SqlDatabase::read)?,
        })
    }
}

/// A former name belongs to one effect, and no effect may still go by it.
pub(crate) fn check_renames(
    effects: &BTreeMap<String, Effect>,
    table: &Node<'_>,
) -> Result<(), Error> {
    let mut taken: BTreeSet<_> = effects.keys().collect();
    match effects.values().find(|effect| {
        effect
            .renamed_from
            .as_ref()
            .is_some_and(|former| !taken.insert(former))
    }) {
        Some(effect) => Err(table
            .get(&effect.name)
            .get("renamed_from")
            .error("that name is still in use in this file")),
        None => Ok(()),
    }
}
