//! The HTTP client that `send` and the calls to the admin API share.

use std::net::{Ipv4Addr, Ipv6Addr, SocketAddr};
use std::time::Duration;

use hookwell_config::Config;
use reqwest::{Client, ClientBuilder, RequestBuilder, StatusCode, Url};
use serde::Deserialize;

use crate::error::Error;

pub struct Answer {
    pub status: StatusCode,
    pub body: Vec<u8>,
}

impl Answer {
    /// The cause that a problem+json body names, or else the name of the status.
    pub fn detail(&self) -> String {
        #[derive(Deserialize)]
        struct Problem {
            detail: String,
        }
        match serde_json::from_slice::<Problem>(&self.body) {
            Ok(problem) => problem.detail,
            Err(_) => self
                .status
                .canonical_reason()
                .unwrap_or("unknown status")
                .into(),
        }
    }
}

/// Accepts an absolute HTTP URL. An error names the setting and not the text, which may hold a password.
pub fn url(setting: &'static str, text: &str) -> Result<Url, Error> {
    Url::parse(text)
        .ok()
        .filter(|url| matches!(url.scheme(), "http" | "https"))
        .ok_or(Error::Url(setting))
}

/// The URL at which this machine reaches one of its own listeners.
pub fn local_url(mut listener: SocketAddr) -> String {
    if listener.ip().is_unspecified() {
        listener.set_ip(if listener.is_ipv4() {
            Ipv4Addr::LOCALHOST.into()
        } else {
            Ipv6Addr::LOCALHOST.into()
        });
    }
    format!("http://{listener}")
}

pub fn ingest_url(config: &Config) -> String {
    let url = local_url(config.ingest.listen.address);
    if config.ingest.tls.is_some() {
        url.replacen("http", "https", 1)
    } else {
        url
    }
}

/// A client for talking to `target`.
pub fn client(target: &Url) -> Result<Client, Error> {
    builder(target).build().map_err(Error::HttpClient)
}

/// A client that skips the certificate check for an ingest on loopback, whose certificate is for its public name.
pub fn client_trusting(target: &Url, config: &Config) -> Result<Client, Error> {
    let own = config.ingest.tls.is_some() && is_loopback(target);
    builder(target)
        .tls_danger_accept_invalid_certs(own)
        .build()
        .map_err(Error::HttpClient)
}

pub fn is_loopback(url: &Url) -> bool {
    let host = url.host_str().unwrap_or_default().trim_matches(['[', ']']);
    host == "localhost"
        || host
            .parse()
            .is_ok_and(|address: std::net::IpAddr| address.is_loopback())
}

pub fn builder(target: &Url) -> ClientBuilder {
    let mut builder = Client::builder()
        .redirect(reqwest::redirect::Policy::none())
        .connect_timeout(Duration::from_secs(5))
        .timeout(Duration::from_secs(120));
    // A proxy from the environment cannot reach this machine's loopback.
    if is_loopback(target) {
        builder = builder.no_proxy();
    }
    builder
}

/// Sends the request and reads the whole answer. `service` names the other side in errors.
pub async fn exchange(service: &'static str, request: RequestBuilder) -> Result<Answer, Error> {
    let (client, request) = request.build_split();
    let request = request.map_err(Error::HttpClient)?;
    let origin = request.url().origin().ascii_serialization();
    let answer = async {
        let response = client.execute(request).await?;
        Ok(Answer {
            status: response.status(),
            body: response.bytes().await?.into(),
        })
    };
    answer
        .await
        .map_err(|cause: reqwest::Error| Error::Unreachable {
            service,
            origin,
            cause: cause.without_url(),
        })
}
