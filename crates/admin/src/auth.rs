//! Who is asking: a bearer token, or a console session that one of the tokens signed.

use actix_web::HttpRequest;
use actix_web::http::header;
use jiff::Timestamp;
use ring::hmac;
use subtle::ConstantTimeEq;

use crate::error::ApiError;

pub(crate) const COOKIE: &str = "hookwell_session";
pub(crate) const SESSION_SECONDS: i64 = 12 * 3600;

#[derive(Clone)]
pub struct Tokens {
    pub full: Option<String>,
    pub read: Option<String>,
}

/// What a request may do.
#[derive(Clone)]
pub(crate) struct Access {
    pub write: bool,
    /// What the session's forms must send back. None for a bearer token.
    pub csrf: Option<String>,
}

/// A path of the console that signs in whoever opens it within 12 hours. It does not hold the token.
pub fn sign_in_path(token: &str) -> String {
    format!("/sign-in?ticket={}", session(token))
}

/// Needs no storage, so every replica knows it, and changing the token ends it.
pub(crate) fn session(token: &str) -> String {
    let until = (Timestamp::now().as_microsecond() + SESSION_SECONDS * 1_000_000).to_string();
    format!("{until}.{}", mac(token, "session", &until))
}

fn mac(token: &str, purpose: &str, text: &str) -> String {
    let key = hmac::Key::new(hmac::HMAC_SHA256, token.as_bytes());
    hex::encode(hmac::sign(&key, format!("{purpose} {text}").as_bytes()))
}

pub(crate) fn same(expected: &str, offered: impl AsRef<[u8]>) -> bool {
    expected.as_bytes().ct_eq(offered.as_ref()).into()
}

impl Tokens {
    /// The token that `fits`, and whether it may write.
    fn find(&self, fits: impl Fn(&str) -> bool) -> Option<(&str, bool)> {
        let tokens = [(&self.full, true), (&self.read, false)].into_iter();
        let mut tokens = tokens.filter_map(|(token, write)| Some((token.as_deref()?, write)));
        tokens.find(|(token, _)| !token.is_empty() && fits(token))
    }

    pub(crate) fn knows(&self, offered: &str) -> bool {
        self.find(|token| same(token, offered)).is_some()
    }

    pub(crate) fn bearer(&self, request: &HttpRequest) -> Result<Access, ApiError> {
        let value = request
            .headers()
            .get(header::AUTHORIZATION)
            .map(|value| value.as_bytes());
        let offered = match value.and_then(|value| value.split_at_checked("Bearer ".len())) {
            Some((scheme, token)) if scheme.eq_ignore_ascii_case(b"Bearer ") => token.trim_ascii(),
            _ => return Err(ApiError::MissingToken),
        };
        let (_, write) = self
            .find(|token| same(token, offered))
            .ok_or(ApiError::WrongToken)?;
        Ok(Access { write, csrf: None })
    }

    pub(crate) fn session(&self, session: &str) -> Option<Access> {
        let (until, proof) = session.split_once('.')?;
        let (token, write) = self.find(|token| same(&mac(token, "session", until), proof))?;
        let current = Timestamp::now().as_microsecond() < until.parse().ok()?;
        current.then(|| Access {
            write,
            csrf: Some(mac(token, "csrf", until)),
        })
    }

    pub(crate) fn cookie(&self, request: &HttpRequest) -> Option<Access> {
        let lines = request.headers().get_all(header::COOKIE);
        let pairs = lines.flat_map(|line| line.as_bytes().split(|byte| *byte == b';'));
        let pairs = pairs.filter_map(|pair| str::from_utf8(pair).ok()?.trim().split_once('='));
        pairs
            .filter(|(name, _)| *name == COOKIE)
            .find_map(|(_, session)| self.session(session))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_session_holds_its_tokens_rights_until_it_ends() {
        let tokens = Tokens {
            full: Some("full".into()),
            read: Some("read".into()),
        };
        let writes = |session: &str| tokens.session(session).map(|access| access.write);
        assert_eq!(
            ["full", "read", "other"].map(|token| writes(&session(token))),
            [Some(true), Some(false), None]
        );
        assert_eq!(writes(&format!("1.{}", mac("full", "session", "1"))), None);
        assert_eq!(writes(&format!("9{}", session("full"))), None);
    }
}
