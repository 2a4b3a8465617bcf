//! The settings of the services themselves.

use std::collections::BTreeMap;
use std::net::{Ipv4Addr, SocketAddr};
use std::path::PathBuf;
use std::time::Duration;

use crate::node::Node;
use crate::{Error, Secret, Source};

#[derive(Clone, Debug)]
pub struct Broker {
    /// See [`Broker::urls`].
    pub url: Secret,
    pub failover: Vec<Secret>,
    pub ca_file: Option<PathBuf>,
    /// Starts the name of every queue and exchange.
    pub prefix: String,
    pub confirm_timeout: Duration,
}

#[derive(Clone, Debug)]
pub struct Database {
    pub url: Secret,
    pub ca_file: Option<PathBuf>,
    /// A lower-case SQL identifier.
    pub schema: String,
    pub pool_size: usize,
}

#[derive(Clone, Debug)]
pub struct Ingest {
    pub listen: Listen,
    pub ops_listen: Listen,
    pub body_timeout: Duration,
    /// Bytes of bodies held at once. At least every source's `max_body`.
    pub max_buffered: usize,
    pub shutdown_delay: Duration,
    /// What `/in/{source}` follows. Set if any source signs its URL.
    pub public_url: Option<Secret>,
    pub tls: Option<Tls>,
}

/// Paths of PEM files.
#[derive(Clone, Debug)]
pub struct Tls {
    pub cert_file: PathBuf,
    pub key_file: PathBuf,
}

#[derive(Clone, Debug)]
pub struct Processor {
    pub ops_listen: Listen,
    pub release: String,
}

#[derive(Clone, Debug)]
pub struct Admin {
    pub listen: Listen,
    /// The admin port stays closed while this [`is_unset`](Secret::is_unset).
    pub token: Secret,
    pub read_token: Option<Secret>,
    /// Where people reach the console, for links in alerts.
    pub public_url: Option<Secret>,
}

/// An address to listen on.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Listen {
    pub address: SocketAddr,
    /// False if the file leaves it to the default.
    pub explicit: bool,
}

impl Broker {
    /// Reads the URLs of the nodes, in the order in which to try them.
    pub fn urls(&self) -> Result<Vec<String>, Error> {
        let urls = [&self.url]
            .into_iter()
            .chain(&self.failover)
            .map(|url| url.parse(amqp_urls));
        Ok(urls.collect::<Result<Vec<_>, _>>()?.concat())
    }

    /// Reads the certificate authorities to trust.
    pub fn ca_pem(&self) -> Result<Option<String>, Error> {
        let read = |path: &PathBuf| {
            std::fs::read_to_string(path).map_err(|cause| Error::Read {
                path: path.clone(),
                cause,
            })
        };
        self.ca_file.as_ref().map(read).transpose()
    }

    pub(crate) fn read(node: &Node<'_>) -> Result<Self, Error> {
        let [url, ca_file, prefix, confirm_timeout] =
            node.fields(["url", "ca_file", "prefix", "confirm_timeout"])?;
        let mut urls = url
            .list(|url| Secret::read(url)?.check(amqp_urls))?
            .into_iter();
        Ok(Self {
            url: urls
                .next()
                .map_or_else(|| Secret::read_or_env(&url, "AMQP_URL"), Ok)?,
            failover: urls.collect(),
            ca_file: ca_file.optional(Node::path)?,
            prefix: prefix.or("hookwell".to_owned(), |node| match node.text()? {
                "amq" => Err(node.error("RabbitMQ reserves this name")),
                name => node.check_name(name),
            })?,
            confirm_timeout: confirm_timeout
                .or(Duration::from_secs(2), |node| node.duration("1ms", "5m"))?,
        })
    }
}

impl Database {
    pub(crate) fn read(node: &Node<'_>) -> Result<Self, Error> {
        let [url, ca_file, schema, pool_size] =
            node.fields(["url", "ca_file", "schema", "pool_size"])?;
        Ok(Self {
            ca_file: ca_file.optional(Node::path)?,
            url: Secret::read_or_env(&url, "DATABASE_URL")?.check(postgres_url)?,
            schema: schema.or("hookwell".to_owned(), |node| node.parse(schema_name))?,
            pool_size: pool_size.or(16, |node| node.integer(2..=1000))?,
        })
    }
}

impl Ingest {
    /// Reads the public URL. It stays as it is written, less a final slash: providers sign their own copy of it.
    pub fn public_url(&self) -> Result<Option<String>, Error> {
        self.public_url
            .as_ref()
            .map(|url| url.parse(base_url))
            .transpose()
    }

    pub(crate) fn read(node: &Node<'_>, sources: &BTreeMap<String, Source>) -> Result<Self, Error> {
        let largest_body = sources
            .values()
            .map(|source| source.max_body)
            .max()
            .unwrap_or_default();
        let [
            listen,
            ops_listen,
            body_timeout,
            max_buffered,
            shutdown_delay,
            public_url,
            tls,
        ] = node.fields([
            "listen",
            "ops_listen",
            "body_timeout",
            "max_buffered",
            "shutdown_delay",
            "public_url",
            "tls",
        ])?;
        if let Some(source) = sources
            .values()
            .find(|source| source.signs_url() && !public_url.is_set())
        {
            return Err(source.place.error(
                r#"this provider signs the URL that it calls; set `ingest.public_url`, such as "https://hooks.example.com""#,
            ));
        }
        let buffered = max_buffered.or(largest_body.max(256 << 20), |node| {
            node.size("1KiB", "64GiB")
        })?;
        if buffered < largest_body {
            return Err(max_buffered.error(format!(
                "must be at least the largest `max_body`, {largest_body} bytes"
            )));
        }
        Ok(Self {
            listen: Listen::read(&listen, Ipv4Addr::UNSPECIFIED, 8080)?,
            ops_listen: Listen::read(&ops_listen, Ipv4Addr::UNSPECIFIED, 9090)?,
            body_timeout: body_timeout
                .or(Duration::from_secs(10), |node| node.duration("1ms", "10m"))?,
            max_buffered: buffered,
            public_url: public_url.optional(|node| Secret::read(node)?.check(base_url))?,
            tls: tls.optional(|node| {
                let [cert_file, key_file] = node.fields(["cert_file", "key_file"])?;
                Ok(Tls {
                    cert_file: cert_file.path()?,
                    key_file: key_file.path()?,
                })
            })?,
            shutdown_delay: shutdown_delay.or(Duration::ZERO, |node| node.duration("0s", "10m"))?,
        })
    }
}

impl Processor {
    pub(crate) fn read(node: &Node<'_>) -> Result<Self, Error> {
        let [ops_listen, release] = node.fields(["ops_listen", "release"])?;
        let default = std::env::var("HOOKWELL_RELEASE")
            .ok()
            .filter(|name| !name.is_empty());
        let release = (release.optional(Node::text)?.or(default.as_deref()))
            .unwrap_or(env!("CARGO_PKG_VERSION"));
        Ok(Self {
            ops_listen: Listen::read(&ops_listen, Ipv4Addr::UNSPECIFIED, 9091)?,
            release: hookwell_providers::safe_text(release.as_bytes()),
        })
    }
}

impl Admin {
    /// Reads the public URL, less a final slash.
    pub fn public_url(&self) -> Result<Option<String>, Error> {
        self.public_url
            .as_ref()
            .map(|url| url.parse(base_url))
            .transpose()
    }

    pub(crate) fn read(node: &Node<'_>) -> Result<Self, Error> {
        let [listen, token, read_token, public_url] =
            node.fields(["listen", "token", "read_token", "public_url"])?;
        Ok(Self {
            public_url: public_url.optional(|node| Secret::read(node)?.check(base_url))?,
            listen: Listen::read(&listen, Ipv4Addr::LOCALHOST, 8081)?,
            token: Secret::read_or_env(&token, "HOOKWELL_ADMIN_TOKEN")?,
            read_token: read_token.optional(Secret::read)?,
        })
    }
}

impl Listen {
    fn read(node: &Node<'_>, host: Ipv4Addr, port: u16) -> Result<Self, Error> {
        let address = node.or((host, port).into(), |node| {
            node.parse(|text| {
                match text.rsplit_once(':') {
                    Some(("", port)) => format!("0.0.0.0:{port}").parse(),
                    Some(("localhost", port)) => format!("127.0.0.1:{port}").parse(),
                    _ => text.parse(),
                }
                .map_err(|_| r#"expected an IP address and a port, such as "127.0.0.1:8080""#)
            })
        })?;
        Ok(Self {
            address,
            explicit: node.is_set(),
        })
    }
}

fn base_url(text: &str) -> Result<String, &'static str> {
    match crate::alert::http_url(text)? {
        url if url.query().is_some() || url.fragment().is_some() => {
            Err("expected a URL with no `?` or `#`")
        }
        _ => Ok(text.trim().trim_end_matches('/').to_owned()),
    }
}

/// One URL, or several with commas between them. A password may hold a comma too.
fn amqp_urls(text: &str) -> Result<Vec<String>, String> {
    let mut urls: Vec<String> = Vec::new();
    for piece in text.split(',').map(str::trim) {
        match urls.last_mut().filter(|_| !piece.contains("://")) {
            Some(url) => url.extend([",", piece]),
            None => urls.push(piece.to_owned()),
        }
    }
    urls.iter()
        .try_for_each(|text| match url::Url::parse(text) {
            Ok(url) if matches!(url.scheme(), "amqp" | "amqps") => Ok(()),
            Ok(_) => Err("expected a URL that starts with amqp:// or amqps://".to_owned()),
            Err(cause) => Err(format!("not a valid amqp:// URL: {cause}")),
        })?;
    Ok(urls)
}

/// Only the form: Postgres allows URLs that a general parser refuses, such as lists of hosts.
pub(crate) fn postgres_url(text: &str) -> Result<(), &'static str> {
    let is_setting = |name: &str| {
        name.trim()
            .chars()
            .all(|c| c.is_ascii_lowercase() || c == '_')
    };
    match (text.split_once("://"), text.split_once('=')) {
        (Some(("postgres" | "postgresql", _)), _) => Ok(()),
        (_, Some((name, _))) if is_setting(name) => Ok(()),
        _ => Err("expected a URL that starts with postgres://"),
    }
}

fn schema_name(name: &str) -> Result<String, &'static str> {
    let fit = name.len() <= 63
        && !name.starts_with(|first: char| first.is_ascii_digit())
        && !name.starts_with("pg_")
        && name
            .chars()
            .all(|c| matches!(c, 'a'..='z' | '0'..='9' | '_'));
    fit.then(|| name.to_owned())
        .ok_or("a schema is up to 63 lower-case letters, digits and `_`, and starts with neither a digit nor `pg_`")
}
