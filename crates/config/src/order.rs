//! An effect's tools for order: `latest_only`, `fetch` and `after`.

use std::collections::BTreeMap;
use std::time::Duration;

use crate::error::suggest;
use crate::node::Node;
use crate::{Effect, Error, Expression, Place, Secret, Source, UrlTemplate};

#[derive(Clone, Debug)]
pub struct LatestOnly {
    /// Default: the event's object id.
    pub per: Option<Expression>,
    /// Default: the event's time.
    pub version: Option<Expression>,
}

#[derive(Clone, Debug, Default)]
pub struct Fetch {
    /// As written: see [`Fetch::template`]. Default: where the provider's preset says.
    pub url: Option<Secret>,
    /// A 404 makes `object` none, instead of failing the run.
    pub missing_is_none: bool,
}

#[derive(Clone, Debug)]
pub struct After {
    pub effect: String,
    pub object: Expression,
    pub timeout: Duration,
    place: Place,
}

impl LatestOnly {
    pub(crate) fn read(node: &Node<'_>, sources: &[&Source]) -> Result<Self, Error> {
        let [per, version] = node.settings(["per", "version"])?;
        let lacking = |has: fn(&Source) -> bool| {
            sources
                .iter()
                .find(|source| !has(source))
                .map(|source| &source.name)
        };
        if let (false, Some(source)) = (version.is_set(), lacking(Source::has_time)) {
            return Err(node.error(format!(
                r#"events of source `{source}` have no time to order by; give a version, such as {{ version = "object.updated_at" }}"#
            )));
        }
        if let (false, Some(source)) = (per.is_set(), lacking(Source::has_object_id)) {
            return Err(node.error(format!(r#"events of source `{source}` name no object; give one, such as {{ per = "object.id" }}"#)));
        }
        Ok(Self {
            per: per.optional(Expression::read)?,
            version: version.optional(Expression::read)?,
        })
    }
}

impl Fetch {
    /// Reads `url`, as it is written.
    pub fn url(&self) -> Result<Option<String>, Error> {
        self.url.as_ref().map(Secret::resolve).transpose()
    }

    /// Compiles `url`. A path is taken to follow the URL of the source's API.
    pub fn template(url: &str, api_url: &str) -> Result<UrlTemplate, crate::SyntaxError> {
        let base = if url.starts_with('/') {
            api_url.trim_end_matches('/')
        } else {
            ""
        };
        UrlTemplate::compile(&format!("{base}{url}"))
    }

    pub(crate) fn read(node: &Node<'_>, sources: &[&Source]) -> Result<Self, Error> {
        let [url, missing] = node.settings(["url", "missing"])?;
        let template = url.optional(|url| {
            Secret::read(url)?.check(|text| Self::template(text, "https://api.invalid"))
        })?;
        for Source {
            name,
            api,
            provider,
            ..
        } in sources
        {
            if !url.is_set() && !provider.api().is_some_and(|preset| preset.finds_objects) {
                return Err(node.error(format!(
                    "Hookwell does not know where {} keeps its objects; give a `url`",
                    provider.name()
                )));
            }
            if api.is_none()
                && (!url.is_set() || url.as_str().is_some_and(|url| url.starts_with('/')))
            {
                return Err(node.error(format!(
                    r#"source `{name}` needs `api = {{ token = {{ env = "…" }} }}` to fetch from"#
                )));
            }
        }
        Ok(Self {
            url: template,
            missing_is_none: missing.or(false, |node| match node.text()? {
                "none" => Ok(true),
                "fail" => Ok(false),
                _ => Err(node.error(r#"expected "fail" or "none""#)),
            })?,
        })
    }
}

impl After {
    pub(crate) fn read(node: &Node<'_>) -> Result<Self, Error> {
        let [effect, object, timeout] = node.fields(["effect", "object", "timeout"])?;
        Ok(Self {
            effect: effect.text()?.to_owned(),
            object: Expression::read(&object)?,
            timeout: timeout.or(Duration::from_secs(24 * 3600), |node| {
                node.duration("1ms", "365d")
            })?,
            place: effect.place(),
        })
    }

    /// Every prerequisite must exist, and no chain of them may lead back to its start.
    pub(crate) fn check_all(effects: &BTreeMap<String, Effect>) -> Result<(), Error> {
        let names: Vec<_> = effects.keys().map(String::as_str).collect();
        for (name, after) in effects
            .iter()
            .filter_map(|(name, effect)| Some((name, effect.after.as_ref()?)))
        {
            if !effects.contains_key(&after.effect) {
                let hint = suggest(&after.effect, &names);
                return Err(after.place.error(format!(
                    "unknown effect `{}`; {hint}",
                    after.effect.escape_debug()
                )));
            }
            let next = |name: &&str| Some(effects.get(*name)?.after.as_ref()?.effect.as_str());
            let chain: Vec<_> = std::iter::successors(Some(name.as_str()), next)
                .take(effects.len() + 1)
                .collect();
            if let Some(back) = chain.iter().skip(1).position(|link| link == name) {
                let cycle = chain[..back + 2].join(" waits for ");
                return Err(after
                    .place
                    .error(format!("a cycle, in which no run could start: {cycle}")));
            }
        }
        Ok(())
    }
}
