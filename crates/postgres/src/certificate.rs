//! The certificates that libpq accepts and the web's rules do not. The Postgres manual's own recipes make them: ones
//! that are self-signed, that name their host only as the common name, or that are of X.509 version 1.

use std::net::IpAddr;

use rustls::CertificateError;
use rustls::pki_types::{ServerName, SignatureVerificationAlgorithm, UnixTime};
use x509_cert::der::asn1::ObjectIdentifier;
use x509_cert::der::{Decode, Encode};
use x509_cert::ext::pkix::name::GeneralName;
use x509_cert::ext::pkix::{NameConstraints, SubjectAltName};
use x509_cert::spki::AlgorithmIdentifierOwned;
use x509_cert::{Version, certificate::TbsCertificate};

const COMMON_NAME: ObjectIdentifier = ObjectIdentifier::new_unwrap("2.5.4.3");

type Algorithms<'a> = &'a [&'static dyn SignatureVerificationAlgorithm];

#[derive(Debug, PartialEq)]
pub(crate) struct Certificate(x509_cert::Certificate);

impl Certificate {
    pub fn parse(der: &[u8]) -> Option<Self> {
        x509_cert::Certificate::from_der(der).ok().map(Self)
    }

    fn fields(&self) -> &TbsCertificate {
        &self.0.tbs_certificate
    }

    pub fn is_version_1(&self) -> bool {
        self.fields().version == Version::V1
    }

    pub fn public_key(&self) -> Option<Vec<u8>> {
        self.fields().subject_public_key_info.to_der().ok()
    }

    /// Its issuer may vouch only for some names. Only rustls checks which.
    pub fn constrains_names(&self) -> bool {
        !matches!(self.fields().get::<NameConstraints>(), Ok(None))
    }

    pub fn check_dates(&self, now: UnixTime) -> Result<(), CertificateError> {
        let validity = self.fields().validity;
        match now.as_secs() {
            now if now < validity.not_before.to_unix_duration().as_secs() => {
                Err(CertificateError::NotValidYet)
            }
            now if now > validity.not_after.to_unix_duration().as_secs() => {
                Err(CertificateError::Expired)
            }
            _ => Ok(()),
        }
    }

    pub fn issued(&self, other: &Self, algorithms: Algorithms<'_>) -> bool {
        let fitting: Vec<_> = (algorithms.iter().copied())
            .filter(|algorithm| is(&other.0.signature_algorithm, &algorithm.signature_alg_id()))
            .collect();
        let signed = other.fields().to_der().unwrap_or_default();
        self.fields().subject == other.fields().issuer
            && self.signed(&signed, other.0.signature.raw_bytes(), &fitting)
    }

    /// Whether its key made the signature, by one of the algorithms.
    pub fn signed(&self, message: &[u8], signature: &[u8], algorithms: Algorithms<'_>) -> bool {
        let key = &self.fields().subject_public_key_info;
        algorithms.iter().any(|algorithm| {
            is(&key.algorithm, &algorithm.public_key_alg_id())
                && (algorithm.verify_signature(
                    key.subject_public_key.raw_bytes(),
                    message,
                    signature,
                ))
                .is_ok()
        })
    }

    /// libpq's rule: the common name counts unless there is an alternative name of the host's kind.
    pub fn names(&self, host: &ServerName<'_>) -> bool {
        let Ok(alternatives) = self.fields().get::<SubjectAltName>() else {
            return false;
        };
        let host = host.to_str();
        let address = host.parse().ok().map(|address| match address {
            IpAddr::V4(address) => address.octets().to_vec(),
            IpAddr::V6(address) => address.octets().to_vec(),
        });
        let mut has_its_kind = false;
        for name in alternatives.iter().flat_map(|(_, names)| &names.0) {
            let (matched, of_its_kind) = match name {
                GeneralName::DnsName(name) => (matches(name.as_bytes(), &host), address.is_none()),
                GeneralName::IpAddress(octets) => (
                    address.as_deref() == Some(octets.as_bytes()),
                    address.is_some(),
                ),
                _ => (false, false),
            };
            if matched {
                return true;
            }
            has_its_kind |= of_its_kind;
        }
        let mut subject = self
            .fields()
            .subject
            .0
            .iter()
            .flat_map(|part| part.0.iter());
        let common = subject.find(|attribute| attribute.oid == COMMON_NAME);
        !has_its_kind && common.is_some_and(|name| matches(name.value.value(), &host))
    }
}

/// rustls gives an identifier without the two bytes of tag and length.
fn is(identifier: &AlgorithmIdentifierOwned, wanted: &[u8]) -> bool {
    identifier
        .to_der()
        .is_ok_and(|der| der.get(2..) == Some(wanted))
}

/// A leading `*` stands for one label.
fn matches(pattern: &[u8], host: &str) -> bool {
    match (pattern.strip_prefix(b"*."), host.split_once('.')) {
        (Some(domain), Some((_, parent))) => domain.eq_ignore_ascii_case(parent.as_bytes()),
        _ => pattern.eq_ignore_ascii_case(host.as_bytes()),
    }
}
