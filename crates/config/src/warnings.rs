//! What is valid but probably not meant.

use std::fmt;

use jiff::Timestamp;

use crate::{Action, Config, Effect, Place, Source};

/// A risk, with its fix.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Warning {
    pub place: Place,
    pub message: String,
}

impl Config {
    /// Risks that the file alone shows, in its order. Reads no secret kept elsewhere.
    pub fn warnings(&self) -> Vec<Warning> {
        let mut warnings = Vec::new();
        let mut warn = |place: &Place, message: &str| {
            warnings.push(Warning {
                place: place.clone(),
                message: message.to_owned(),
            });
        };
        if self.sources.is_empty() {
            let file = Place {
                file: self.path.clone(),
                ..Place::default()
            };
            warn(
                &file,
                "there is no source, so every delivery gets 404; add [sources.NAME]",
            );
        }
        for source in self.sources.values() {
            self.review_source(source, &mut warn);
        }
        for effect in self.effects.values() {
            self.review_effect(effect, &mut warn);
        }
        for check in self.checks.values() {
            let repair = check
                .repair
                .as_ref()
                .and_then(|name| self.effects.get(name));
            if repair.is_some_and(|effect| {
                effect.latest_only.is_none() && effect.fetch.is_none() && effect.once_per.is_none()
            }) {
                warn(
                    &check.place,
                    "a slow repair could overwrite a newer event; give its effect `latest_only = true`",
                );
            }
        }
        let inbound = self
            .sources
            .values()
            .flat_map(|source| &source.secrets)
            .map(|entry| &entry.secret);
        let outbound = self
            .effects
            .values()
            .flat_map(|effect| match &effect.action {
                Action::Http(http) => [http.bearer.as_ref(), http.signing_secret.as_ref()],
                Action::Sql(_) | Action::Handler(_) => [None, None],
            });
        let secrets = inbound
            .chain(outbound.flatten())
            .chain([&self.admin.token])
            .chain(&self.admin.read_token);
        for secret in secrets.filter(|secret| secret.is_literal() && secret.place().line.is_some())
        {
            warn(
                secret.place(),
                r#"this secret is written in the file; use { env = "NAME" } or { file = "path" }"#,
            );
        }
        warnings.sort_by_key(|warning| warning.place.line);
        warnings
    }

    fn review_source(&self, source: &Source, warn: &mut impl FnMut(&Place, &str)) {
        if !self
            .effects
            .values()
            .any(|effect| effect.sources.contains(&source.name))
        {
            warn(
                &source.place,
                "no effect uses this source, so its events are ignored; add one",
            );
        }
        let now = Timestamp::now();
        for entry in source
            .secrets
            .iter()
            .filter(|entry| entry.until.is_some_and(|until| until < now))
        {
            warn(
                entry.secret.place(),
                "this secret has expired and verifies nothing; remove or replace it",
            );
        }
    }

    fn review_effect(&self, effect: &Effect, warn: &mut impl FnMut(&Place, &str)) {
        let sources = || {
            effect
                .sources
                .iter()
                .filter_map(|name| self.sources.get(name))
        };
        for pattern in effect.on.iter() {
            if !sources().any(|source| source.types.may_overlap(pattern)) {
                warn(
                    &effect.place,
                    &format!("`{pattern}` never arrives; add it to the source's `types`"),
                );
            }
        }
        if effect
            .once_per
            .as_ref()
            .is_some_and(|key| key.is_constant())
        {
            warn(
                &effect.place,
                "`once_per` is the same for every event, so this runs once, ever; use a field such as object.id",
            );
        }
        let Action::Http(http) = &effect.action else {
            return;
        };
        if http.signing_secret.is_none() && http.bearer.is_none() && http.headers.is_empty() {
            warn(
                &effect.place,
                "the destination cannot tell these requests from a stranger's; set `http.signing_secret`",
            );
        }
        if http.url.is_literal()
            && http
                .url_template()
                .is_ok_and(|url| url.is_plain_and_remote())
        {
            warn(
                http.url.place(),
                "events cross the network unencrypted; use https://",
            );
        }
    }
}

impl fmt::Display for Warning {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {}", self.place, self.message)
    }
}
