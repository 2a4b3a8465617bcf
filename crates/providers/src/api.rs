//! What a provider's own API looks like.

use crate::Headers;

/// Where a provider's API is, and what every request to it carries.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ApiPreset {
    pub url: &'static str,
    pub headers: &'static [(&'static str, &'static str)],
    /// Whether [`Provider::object_path`](crate::Provider::object_path) knows where objects are.
    pub finds_objects: bool,
}

/// The header, if any, that makes a request act for the account that an event names.
pub(crate) fn account_header(name: &str, account: Option<&str>) -> Headers {
    account.into_iter().map(|account| (name, account)).collect()
}
