//! The settings of the services themselves.

use std::net::{Ipv4Addr, SocketAddr};
use std::time::Duration;

use crate::node::Node;
use crate::{Error, Secret};

#[derive(Clone, Debug)]
pub struct Broker {
    pub url: Secret,
    /// Starts the name of every queue and exchange.
    pub prefix: String,
    pub confirm_timeout: Duration,
}

#[derive(Clone, Debug)]
pub struct Database {
    pub url: Secret,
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
}

/// An address to listen on.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Listen {
    pub address: SocketAddr,
    /// False if the file leaves it to the default.
    pub explicit: bool,
}

impl Broker {
    pub(crate) fn read(node: &Node<'_>) -> Result<Self, Error> {
        let [url, prefix, confirm_timeout] = node.fields(["url", "prefix", "confirm_timeout"])?;
        Ok(Self {
            url: Secret::read_or_env(&url, "AMQP_URL")?.check(amqp_url)?,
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
        let [url, schema, pool_size] = node.fields(["url", "schema", "pool_size"])?;
        Ok(Self {
            url: Secret::read_or_env(&url, "DATABASE_URL")?.check(postgres_url)?,
            schema: schema.or("hookwell".to_owned(), |node| node.parse(schema_name))?,
            pool_size: pool_size.or(16, |node| node.integer(2..=1000))?,
        })
    }
}

impl Ingest {
    pub(crate) fn read(node: &Node<'_>, largest_body: usize) -> Result<Self, Error> {
        let [
            listen,
            ops_listen,
            body_timeout,
            max_buffered,
            shutdown_delay,
        ] = node.fields([
            "listen",
            "ops_listen",
            "body_timeout",
            "max_buffered",
            "shutdown_delay",
        ])?;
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
    pub(crate) fn read(node: &Node<'_>) -> Result<Self, Error> {
        let [listen, token, read_token] = node.fields(["listen", "token", "read_token"])?;
        Ok(Self {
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

fn amqp_url(text: &str) -> Result<(), String> {
    match url::Url::parse(text) {
        Ok(url) if matches!(url.scheme(), "amqp" | "amqps") => Ok(()),
        Ok(_) => Err("expected a URL that starts with amqp:// or amqps://".to_owned()),
        Err(cause) => Err(format!("not a valid amqp:// URL: {cause}")),
    }
}

/// Only the scheme: Postgres allows URLs that a general parser refuses, such as lists of hosts.
pub(crate) fn postgres_url(text: &str) -> Result<(), &'static str> {
    match text.split_once("://") {
        Some(("postgres" | "postgresql", _)) => Ok(()),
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
