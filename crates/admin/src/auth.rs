//! Who is asking: a bearer token, or a console session that one of the tokens signed.

use actix_web::HttpRequest;
use actix_web::http::header;
use jiff::Timestamp;
use ring::hmac;
use subtle::ConstantTimeEq;

use crate::error::ApiError;

pub(crate) const COOKIE: &str = "hookwell_session";
const SESSION: &str = "session";
const TICKET: &str = "ticket";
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
    /// When the session expires, which also tells it from others. None for a bearer token.
    pub expires_at: Option<Timestamp>,
}

/// A path of the console that signs in whoever opens it, for 12 hours or until one of them signs out. It does not hold
/// the token.
pub fn sign_in_path(token: &str) -> String {
    format!("/sign-in?ticket={}", proof(token, TICKET, new_expiry()))
}

/// Needs no storage until someone signs out, so every replica knows it, and changing the token ends it.
pub(crate) fn session(token: &str) -> String {
    proof(token, SESSION, new_expiry())
}

fn new_expiry() -> i64 {
    Timestamp::now().as_microsecond() + SESSION_SECONDS * 1_000_000
}

fn proof(token: &str, purpose: &str, until: i64) -> String {
    format!("{until}.{}", mac(token, purpose, &until.to_string()))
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
        Ok(Access {
            write,
            csrf: None,
            expires_at: None,
        })
    }

    /// The token that made this proof, whether it may write, and when the proof expires.
    fn maker(&self, purpose: &str, offered: &str) -> Option<(&str, bool, Timestamp)> {
        let until = offered.split_once('.')?.0.parse().ok()?;
        let (token, write) = self.find(|token| same(&proof(token, purpose, until), offered))?;
        let expires_at = Timestamp::from_microsecond(until).ok()?;
        (Timestamp::now() < expires_at).then_some((token, write, expires_at))
    }

    fn session(&self, session: &str) -> Option<Access> {
        let (token, write, expires_at) = self.maker(SESSION, session)?;
        let csrf = mac(token, "csrf", &expires_at.as_microsecond().to_string());
        Some(Access {
            write,
            csrf: Some(csrf),
            expires_at: Some(expires_at),
        })
    }

    /// The session that a link's ticket is good for. They expire together, so signing out ends both.
    pub(crate) fn redeem(&self, ticket: &str) -> Option<(String, Timestamp)> {
        let (token, _, expires_at) = self.maker(TICKET, ticket)?;
        Some((
            proof(token, SESSION, expires_at.as_microsecond()),
            expires_at,
        ))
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
