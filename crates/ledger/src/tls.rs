//! A database URL's TLS settings, read as libpq reads them. tokio-postgres knows only some.

use std::net::IpAddr;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use percent_encoding::percent_decode_str;
use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::client::{verify_server_cert_signed_by_trust_anchor, verify_server_name};
use rustls::crypto::{WebPkiSupportedAlgorithms, verify_tls12_signature, verify_tls13_signature};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, ServerName, UnixTime};
use rustls::server::ParsedCertificate;
use rustls::{ClientConfig, DigitallySignedStruct, RootCertStore, SignatureScheme};
use tokio_postgres::Config;
use tokio_postgres::config::{Host, SslMode};
use tokio_postgres_rustls::MakeRustlsConnect;

use crate::Error;

/// How much of the server's certificate is checked.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Verify {
    Nothing,
    Chain,
    ChainAndName,
}

/// A parsed database URL.
pub struct Address {
    pub(crate) config: Config,
    verify: Verify,
    /// The system's, if none.
    roots: Option<PathBuf>,
}

impl Address {
    /// `ca_file` makes `verify-full` the default, and the least that `prefer` and `require` mean.
    pub fn parse(url: &str, ca_file: Option<&Path>) -> Result<Self, Error> {
        // A password may hold a `?` of its own.
        let query_from = url.find('@').unwrap_or(0);
        let (base, query) = url.split_at(
            url[query_from..]
                .find('?')
                .map_or(url.len(), |at| query_from + at),
        );
        let (mut mode, mut roots, mut others) = ("prefer", None, Vec::new());
        for pair in query.split(['?', '&']).filter(|pair| !pair.is_empty()) {
            match pair.split_once('=') {
                Some(("sslmode", value)) => mode = value,
                Some(("sslrootcert", path)) => {
                    roots = Some(percent_decode_str(path).decode_utf8_lossy())
                }
                _ => others.push(pair),
            }
        }
        let separator = if others.is_empty() { "" } else { "?" };
        let config = format!("{base}{separator}{}", others.join("&")).parse();
        let mut config: Config =
            config.map_err(|error| Error::Url(Error::Postgres(error).to_string()))?;
        let system = roots.take_if(|roots| roots == "system").is_some();
        let (ssl, verify) = match mode {
            "disable" => (SslMode::Disable, Verify::Nothing),
            "verify-full" => (SslMode::Require, Verify::ChainAndName),
            "verify-ca" => (SslMode::Require, Verify::Chain),
            "allow" | "prefer" | "require" if system || ca_file.is_some() => {
                (SslMode::Require, Verify::ChainAndName)
            }
            "allow" | "prefer" | "require" if roots.is_some() => (SslMode::Require, Verify::Chain),
            "require" => (SslMode::Require, Verify::Nothing),
            "allow" | "prefer" => (SslMode::Prefer, Verify::Nothing),
            _ => return Err(Error::Url(
                "`sslmode` is one of disable, allow, prefer, require, verify-ca and verify-full"
                    .to_owned(),
            )),
        };
        config.ssl_mode(ssl);
        let roots = ca_file
            .map(PathBuf::from)
            .or(roots.map(|path| path.into_owned().into()));
        Ok(Self {
            config,
            verify,
            roots,
        })
    }

    /// Whether every host is this machine.
    pub fn is_local(&self) -> bool {
        let local = |host: &Host| match host {
            Host::Tcp(name) => {
                name == "localhost"
                    || name
                        .parse()
                        .is_ok_and(|address: IpAddr| address.is_loopback())
            }
            Host::Unix(_) => true,
        };
        self.config.get_hosts().iter().all(local)
            && self.config.get_hostaddrs().iter().all(IpAddr::is_loopback)
    }

    pub(crate) fn connector(&self) -> Result<MakeRustlsConnect, Error> {
        let mut roots = RootCertStore::empty();
        match &self.roots {
            _ if self.verify == Verify::Nothing => {}
            None => {
                _ = roots.add_parsable_certificates(rustls_native_certs::load_native_certs().certs)
            }
            Some(path) => {
                let unusable =
                    |cause: &dyn ToString| Error::CaFile(path.clone(), cause.to_string());
                let found =
                    CertificateDer::pem_file_iter(path).map_err(|cause| unusable(&cause))?;
                if roots.add_parsable_certificates(found.flatten()).0 == 0 {
                    return Err(unusable(&"it holds no PEM certificate"));
                }
            }
        }
        #[expect(
            deprecated,
            reason = "ring lacks post-quantum key exchange, but is the project's one crypto library"
        )]
        let provider = rustls::crypto::ring::default_provider();
        let verifier = Verifier {
            verify: self.verify,
            roots,
            algorithms: provider.signature_verification_algorithms,
        };
        let mut config = ClientConfig::builder_with_provider(provider.into())
            .with_safe_default_protocol_versions()
            .map_err(|error| Error::Pool(error.to_string()))?
            .dangerous()
            .with_custom_certificate_verifier(Arc::new(verifier))
            .with_no_client_auth();
        config.alpn_protocols = vec![b"postgresql".to_vec()];
        Ok(MakeRustlsConnect::new(config))
    }
}

#[derive(Debug)]
struct Verifier {
    verify: Verify,
    roots: RootCertStore,
    algorithms: WebPkiSupportedAlgorithms,
}

impl ServerCertVerifier for Verifier {
    fn verify_server_cert(
        &self,
        certificate: &CertificateDer<'_>,
        intermediates: &[CertificateDer<'_>],
        name: &ServerName<'_>,
        _ocsp: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, rustls::Error> {
        if self.verify != Verify::Nothing {
            let certificate = ParsedCertificate::try_from(certificate)?;
            verify_server_cert_signed_by_trust_anchor(
                &certificate,
                &self.roots,
                intermediates,
                now,
                self.algorithms.all,
            )?;
            if self.verify == Verify::ChainAndName {
                verify_server_name(&certificate, name)?;
            }
        }
        Ok(ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        self.judge(verify_tls12_signature(
            message,
            certificate,
            signature,
            &self.algorithms,
        ))
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        self.judge(verify_tls13_signature(
            message,
            certificate,
            signature,
            &self.algorithms,
        ))
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.algorithms.supported_schemes()
    }
}

impl Verifier {
    /// A certificate that is not checked proves nothing, and may be one that rustls cannot even parse.
    fn judge(
        &self,
        checked: Result<HandshakeSignatureValid, rustls::Error>,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        if self.verify == Verify::Nothing {
            Ok(HandshakeSignatureValid::assertion())
        } else {
            checked
        }
    }
}
