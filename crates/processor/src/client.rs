//! The HTTP client for everything that the processor calls.

use std::error::Error as _;
use std::path::{Path, PathBuf};
use std::time::Duration;

use reqwest::redirect::Policy;
use reqwest::{Certificate, Client};

/// Below the 5 s after which Node and actix drop an idle connection, so that a request never races that close.
const IDLE_TIMEOUT: Duration = Duration::from_secs(4);

#[derive(Debug, thiserror::Error)]
pub(crate) enum ClientError {
    #[error("cannot read {}: {}", .0.display(), .1)]
    Read(PathBuf, #[source] std::io::Error),
    #[error("{} holds no PEM certificate", .0.display())]
    NoCertificate(PathBuf),
    #[error("{}", cause_of(.0))]
    Build(#[from] reqwest::Error),
}

/// Redirects are not followed: a 301 would turn a POST into an empty GET, whose 200 looks like success.
pub(crate) fn new(ca_file: Option<&Path>) -> Result<Client, ClientError> {
    #[expect(
        deprecated,
        reason = "ring lacks post-quantum key exchange, but is the project's one crypto library"
    )]
    let _ = rustls::crypto::ring::default_provider().install_default();
    let mut builder = Client::builder()
        .user_agent(concat!("hookwell/", env!("CARGO_PKG_VERSION")))
        .redirect(Policy::none())
        .pool_idle_timeout(IDLE_TIMEOUT);
    if let Some(path) = ca_file {
        let pem = std::fs::read(path).map_err(|error| ClientError::Read(path.to_owned(), error))?;
        let certificates = Certificate::from_pem_bundle(&pem)
            .ok()
            .filter(|found| !found.is_empty());
        builder = builder.tls_certs_merge(
            certificates.ok_or_else(|| ClientError::NoCertificate(path.to_owned()))?,
        );
    }
    Ok(builder.build()?)
}

/// The innermost cause, which is the telling one. The URL is left out, as it may hold a credential.
pub(crate) fn cause(error: reqwest::Error) -> String {
    cause_of(&error.without_url())
}

fn cause_of(error: &reqwest::Error) -> String {
    std::iter::successors(error.source(), |&cause| cause.source())
        .last()
        .map_or_else(|| error.to_string(), ToString::to_string)
}
