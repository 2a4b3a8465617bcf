use std::{
    fmt,
    sync::LazyLock,
    time::{Duration, Instant},
};

use reqwest::{Client, RequestBuilder, header::HeaderMap};
use serde_json::Value;

use crate::DEADLINE;

/// A client for loopback that keeps no connections, since tests restart their servers.
pub fn client() -> Client {
    static CLIENT: LazyLock<Client> = LazyLock::new(|| client_keeping(0));
    CLIENT.clone()
}

/// A client for loopback that keeps that many idle connections to each server.
pub fn client_keeping(connections: usize) -> Client {
    #[expect(
        deprecated,
        reason = "reqwest wants a provider, though this speaks no TLS"
    )]
    let _ = rustls::crypto::ring::default_provider().install_default();
    let builder = Client::builder()
        .no_proxy()
        .pool_max_idle_per_host(connections);
    builder.timeout(DEADLINE).build().expect("an HTTP client")
}

/// A whole response.
pub struct Reply {
    pub status: u16,
    pub headers: HeaderMap,
    pub body: Vec<u8>,
    pub took: Duration,
}

impl Reply {
    pub async fn to(request: RequestBuilder) -> Self {
        Self::try_to(request).await.expect("a response")
    }

    pub async fn try_to(request: RequestBuilder) -> reqwest::Result<Self> {
        let start = Instant::now();
        let response = request.send().await?;
        Ok(Self {
            status: response.status().as_u16(),
            headers: response.headers().clone(),
            body: response.bytes().await?.into(),
            took: start.elapsed(),
        })
    }

    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers.get(name)?.to_str().ok()
    }

    pub fn text(&self) -> String {
        String::from_utf8_lossy(&self.body).into_owned()
    }

    pub fn json(&self) -> Value {
        serde_json::from_slice(&self.body).unwrap_or_else(|_| panic!("not JSON: {self:?}"))
    }
}

impl fmt::Debug for Reply {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "{} after {:?}: {:.500}",
            self.status,
            self.took,
            self.text()
        )
    }
}
