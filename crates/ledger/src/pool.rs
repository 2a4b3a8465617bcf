//! Connection pools with a bound on every wait.

use std::ops::{Deref, DerefMut};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use deadpool_postgres::{Manager, Object, Runtime};
use tokio_postgres::config::{SslMode, TargetSessionAttrs};
use tokio_postgres_rustls::MakeRustlsConnect;

use crate::Error;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(5);
const WAIT_TIMEOUT: Duration = Duration::from_secs(10);
const SILENCE_TIMEOUT: Duration = Duration::from_secs(30);

/// Connections to one database, opened as they are needed.
#[derive(Clone)]
pub struct Pool(deadpool_postgres::Pool);

impl Pool {
    pub fn new(url: &str, size: usize) -> Result<Self, Error> {
        let mut config: tokio_postgres::Config = url
            .parse()
            .map_err(|error| Error::Url(Error::Postgres(error).to_string()))?;
        config
            .connect_timeout(CONNECT_TIMEOUT)
            .keepalives_idle(SILENCE_TIMEOUT)
            .tcp_user_timeout(SILENCE_TIMEOUT)
            .target_session_attrs(TargetSessionAttrs::ReadWrite);
        if config.get_application_name().is_none() {
            config.application_name("hookwell");
        }
        // rustls always verifies, so `prefer` would fail on a self-signed server instead of falling back.
        if config.get_ssl_mode() == SslMode::Prefer {
            config.ssl_mode(SslMode::Disable);
        }
        let tls = tls(config.get_ssl_mode())?;
        deadpool_postgres::Pool::builder(Manager::new(config, tls))
            .max_size(size)
            .runtime(Runtime::Tokio1)
            .create_timeout(Some(CONNECT_TIMEOUT))
            .wait_timeout(Some(WAIT_TIMEOUT))
            .build()
            .map(Self)
            .map_err(|error| Error::Pool(error.to_string()))
    }

    pub(crate) async fn get(&self) -> Result<Pooled, Error> {
        Ok(Pooled {
            client: Some(self.0.get().await?),
            unsettled: AtomicUsize::new(0),
        })
    }

    pub(crate) fn forget_plans(&self) {
        self.0.manager().statement_caches.clear();
    }
}

fn tls(mode: SslMode) -> Result<MakeRustlsConnect, Error> {
    let mut roots = rustls::RootCertStore::empty();
    if mode != SslMode::Disable {
        roots.add_parsable_certificates(rustls_native_certs::load_native_certs().certs);
    }
    #[expect(
        deprecated,
        reason = "ring lacks post-quantum key exchange, but is the project's one crypto library"
    )]
    let provider = rustls::crypto::ring::default_provider();
    let config = rustls::ClientConfig::builder_with_provider(provider.into())
        .with_safe_default_protocol_versions()
        .map_err(|error| Error::Pool(error.to_string()))?
        .with_root_certificates(roots)
        .with_no_client_auth();
    Ok(MakeRustlsConnect::new(config))
}

/// A connection that goes back to its pool only if all that was started on it ended well. Otherwise the next user
/// would inherit an abandoned query, an open transaction or a demoted primary.
pub(crate) struct Pooled {
    client: Option<Object>,
    unsettled: AtomicUsize,
}

impl Pooled {
    pub(crate) fn start(&self) {
        self.unsettled.fetch_add(1, Ordering::Relaxed);
    }

    pub(crate) fn settle(&self) {
        self.unsettled.fetch_sub(1, Ordering::Relaxed);
    }
}

impl Deref for Pooled {
    type Target = Object;

    fn deref(&self) -> &Object {
        self.client.as_ref().expect("present until dropped")
    }
}

impl DerefMut for Pooled {
    fn deref_mut(&mut self) -> &mut Object {
        self.client.as_mut().expect("present until dropped")
    }
}

impl Drop for Pooled {
    fn drop(&mut self) {
        if *self.unsettled.get_mut() > 0 {
            drop(self.client.take().map(Object::take));
        }
    }
}
