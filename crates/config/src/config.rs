//! Finding and loading the file.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::{env, fs, io};

use toml::de::{DeTable, DeValue};

use crate::node::{File, Node};
use crate::{Admin, After, Broker, Check, Database, Effect, Error, Ingest, Processor, Source};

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

    pub fn load(path: impl AsRef<Path>) -> Result<Self, Error> {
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
            File {
                path,
                text: &String::from_utf8_lossy(&bytes),
            }
            .place(Some(error.valid_up_to()), "")
            .error("not UTF-8; save the file in that encoding")
        })?;
        Self::parse(text, path)
    }

    /// Loads `text` as if it were the file at `path`.
    pub fn parse(text: &str, path: impl AsRef<Path>) -> Result<Self, Error> {
        // Multi-line strings would otherwise keep their carriage returns.
        let text = text.replace("\r\n", "\n");
        let file = File {
            path: path.as_ref(),
            text: &text,
        };
        // The parser's own rendering quotes the line, which may hold a secret.
        let table = DeTable::parse(&text).map_err(|error| {
            file.place(error.span().map(|span| span.start), "")
                .error(format!("invalid TOML: {}", error.message()))
        })?;
        Self::read(&Node::root(&file, &DeValue::Table(table.into_inner())))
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
        ] = root.fields([
            "broker",
            "database",
            "ingest",
            "processor",
            "admin",
            "sources",
            "effects",
            "checks",
        ])?;
        let sources = named(&sources, Source::read)?;
        let (effects, effects_table) = (
            named(&effects, |name, node| Effect::read(name, node, &sources))?,
            effects,
        );
        After::check_all(&effects)?;
        crate::effect::check_renames(&effects, &effects_table)?;
        let largest_body = sources.values().map(|source| source.max_body).max();
        Ok(Self {
            path: root.place().file,
            broker: Broker::read(&broker)?,
            database: Database::read(&database)?,
            ingest: Ingest::read(&ingest, largest_body.unwrap_or_default())?,
            processor: Processor::read(&processor)?,
            admin: Admin::read(&admin)?,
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
