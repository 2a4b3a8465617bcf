//! Finding and loading the file.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::{env, fs, io};

use toml::de::{DeTable, DeValue};

use crate::node::{File, Node};
use crate::{
    Admin, After, Alert, Broker, Check, Credential, Database, Drill, Effect, Error, Ingest, Place,
    Processor, Retention, Secret, Source, Stamps,
};

const SHORTEST_TOKEN: usize = 16;

/// A config that has been checked.
#[derive(Clone, Debug)]
pub struct Config {
    pub path: PathBuf,
    pub broker: Broker,
    pub database: Database,
    pub ingest: Ingest,
    pub processor: Processor,
    pub admin: Admin,
    pub sources: BTreeMap<String, Source>,
    pub effects: BTreeMap<String, Effect>,
    pub checks: BTreeMap<String, Check>,
    pub alerts: BTreeMap<String, Alert>,
    pub retention: Retention,
    pub drill: Drill,
    /// Of this file and those that it names, when it was loaded.
    pub stamps: Stamps,
    stand_in: Option<(String, String)>,
}

impl Config {
    /// The path given with `--config`, else `HOOKWELL_CONFIG`, else `hookwell.toml`.
    pub fn locate(flag: Option<PathBuf>) -> PathBuf {
        flag.or_else(|| {
            env::var_os("HOOKWELL_CONFIG")
                .filter(|path| !path.is_empty())
                .map(PathBuf::from)
        })
        .unwrap_or_else(|| PathBuf::from("hookwell.toml"))
    }

    /// Refuses a file with no source, such as one that a failed write has left empty.
    pub fn load(path: impl AsRef<Path>) -> Result<Self, Error> {
        let config = Self::load_for_servers(path)?;
        let file = Place {
            file: config.path.clone(),
            ..Place::default()
        };
        match config.sources.is_empty() {
            true => Err(file
                .error("there is no source, so every delivery would get 404; add [sources.NAME]")),
            false => Ok(config),
        }
    }

    /// For a command that needs only the broker or the database.
    pub fn load_for_servers(path: impl AsRef<Path>) -> Result<Self, Error> {
        let path = path.as_ref();
        let bytes = fs::read(path).map_err(|cause| match cause.kind() {
            io::ErrorKind::NotFound => Error::NotFound {
                path: path.to_owned(),
            },
            _ => Error::Read {
                path: path.to_owned(),
                cause,
            },
        })?;
        let text = str::from_utf8(&bytes).map_err(|error| {
            File::new(path, &String::from_utf8_lossy(&bytes))
                .place(Some(error.valid_up_to()), "")
                .error("not UTF-8; save the file in that encoding")
        })?;
        let mut config = Self::parse(text, path)?;
        config.stamps.add(path, &bytes);
        Ok(config)
    }

    /// Loads the file again. What the program supplied stays unless the file now has it.
    pub fn reload(&self) -> Result<Self, Error> {
        let mut next = Self::load(&self.path)?;
        for (old, new) in [
            (&self.broker.url, &mut next.broker.url),
            (&self.database.url, &mut next.database.url),
            (&self.admin.token, &mut next.admin.token),
        ] {
            if new.is_unset() && old.is_literal() && old.place().line.is_none() {
                new.clone_from(old);
            }
        }
        if let Some((url, token)) = &self.stand_in {
            next.use_stand_in(url, token);
        }
        Ok(next)
    }

    /// Points every source's `api` at this server instead, now and after reloads.
    pub fn use_stand_in(&mut self, url: &str, token: &str) {
        for api in self
            .sources
            .values_mut()
            .filter_map(|source| source.api.as_mut())
        {
            api.url = Secret::literal(url);
            if let Credential::Token { token: own, .. } = &mut api.credential {
                *own = Secret::literal(token);
            }
        }
        self.stand_in = Some((url.to_owned(), token.to_owned()));
    }

    /// Loads `text` as if it were the file at `path`.
    pub fn parse(text: &str, path: impl AsRef<Path>) -> Result<Self, Error> {
        // Multi-line strings would otherwise keep their carriage returns.
        let text = text.replace("\r\n", "\n");
        let file = File::new(path.as_ref(), &text);
        // The parser's own rendering quotes the line, which may hold a secret.
        let table = DeTable::parse(&text).map_err(|error| {
            file.place(error.span().map(|span| span.start), "")
                .error(format!("invalid TOML: {}", error.message()))
        })?;
        let mut config = Self::read(&Node::root(&file, &DeValue::Table(table.into_inner())))?;
        config.stamps = Stamps::of(file.named.take());
        Ok(config)
    }

    fn read(root: &Node<'_>) -> Result<Self, Error> {
        let [
            broker,
            database,
            ingest,
            processor,
            admin,
            sources,
            effects,
            checks,
            alerts,
            retention,
            drill,
        ] = root.fields([
            "broker",
            "database",
            "ingest",
            "processor",
            "admin",
            "sources",
            "effects",
            "checks",
            "alerts",
            "retention",
            "drill",
        ])?;
        let sources = named(&sources, Source::read)?;
        let (effects, effects_table) = (
            named(&effects, |name, node| Effect::read(name, node, &sources))?,
            effects,
        );
        After::check_all(&effects)?;
        crate::effect::check_renames(&effects, &effects_table)?;
        let mut admin = Admin::read(&admin)?;
        for token in admin.read_token.iter_mut().chain([&mut admin.token]) {
            token.require_length(SHORTEST_TOKEN)?;
        }
        Ok(Self {
            path: root.place().file,
            broker: Broker::read(&broker)?,
            database: Database::read(&database)?,
            ingest: Ingest::read(&ingest, &sources)?,
            alerts: named(&alerts, Alert::read)?,
            retention: Retention::read(&retention)?,
            drill: Drill::read(&drill, &sources)?,
            stamps: Stamps::default(),
            stand_in: None,
            processor: Processor::read(&processor)?,
            admin,
            checks: named(&checks, |name, node| {
                Check::read(name, node, &sources, &effects)
            })?,
            sources,
            effects,
        })
    }
}

fn named<T>(
    table: &Node<'_>,
    read: impl Fn(&str, &Node<'_>) -> Result<T, Error>,
) -> Result<BTreeMap<String, T>, Error> {
    (table.entries()?.iter())
        .map(|(name, node)| Ok(((*name).to_owned(), read(name, node)?)))
        .collect()
}
