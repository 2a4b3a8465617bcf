//! Why a source's API cannot be set up.

use hookwell_runtime::client;

use crate::credential::CredentialError;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Config(#[from] hookwell_config::Error),
    #[error("source `{0}`: {1}")]
    Client(String, #[source] client::Error),
    #[error("source `{0}`: {1}")]
    Credential(String, #[source] CredentialError),
}
