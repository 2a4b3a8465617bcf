//! Splits a connection string into its settings. It may be a URL, or libpq's `key=value` form.

use std::collections::BTreeMap;
use std::iter::Peekable;
use std::str::Chars;

use percent_encoding::percent_decode_str;

use crate::Error;

/// By libpq's names. Of two with one name, the later holds.
pub(crate) type Settings = BTreeMap<String, String>;

pub(crate) fn read(text: &str) -> Result<Settings, Error> {
    let mut settings = match text.trim_start().split_once("://") {
        Some(("postgres" | "postgresql", rest)) => from_url(rest)?,
        _ => from_pairs(text)?,
    };
    settings.retain(|_, value| !value.is_empty());
    Ok(settings)
}

fn invalid(cause: &str) -> Error {
    Error::Url(cause.to_owned())
}

fn from_url(rest: &str) -> Result<Settings, Error> {
    let decode = |text: &str| match percent_decode_str(text).decode_utf8() {
        Ok(text) => Ok(text.into_owned()),
        Err(_) => Err(invalid("a `%` escape in it is not UTF-8")),
    };
    // A password may hold a `?` or a `/` of its own, and a setting may hold an `@`.
    let reaches_query = |text: &str| {
        let query = text.split_once('/').and_then(|(_, on)| on.split_once('?'));
        query.is_some_and(|(_, query)| query.contains('='))
    };
    let (credentials, rest) = rest
        .split_once('@')
        .filter(|(before, _)| !reaches_query(before))
        .unwrap_or(("", rest));
    let (user, password) = credentials.split_once(':').unwrap_or((credentials, ""));
    let (rest, query) = rest.split_once('?').unwrap_or((rest, ""));
    let (servers, database) = rest.split_once('/').unwrap_or((rest, ""));
    let (hosts, ports): (Vec<_>, Vec<_>) = servers
        .split(',')
        .map(|server| match server.rsplit_once(':') {
            Some((host, port)) if !server.ends_with(']') => (host, port),
            _ => (server, ""),
        })
        .map(|(host, port)| (host.trim_matches(['[', ']']), port))
        .unzip();
    let (hosts, ports) = (hosts.join(","), ports.join(","));
    let mut pairs = vec![
        ("user", user),
        ("password", password),
        ("host", &hosts),
        ("port", &ports),
        ("dbname", database),
    ];
    for pair in query.split('&').filter(|pair| !pair.is_empty()) {
        pairs.push(
            pair.split_once('=')
                .ok_or_else(|| invalid("a setting after the `?` has no `=`"))?,
        );
    }
    pairs
        .into_iter()
        .map(|(name, value)| Ok((decode(name)?, decode(value)?)))
        .collect()
}

fn from_pairs(text: &str) -> Result<Settings, Error> {
    let skip_spaces =
        |text: &mut Peekable<Chars>| while text.next_if(|c| c.is_whitespace()).is_some() {};
    let (mut text, mut settings) = (text.trim().chars().peekable(), Settings::new());
    while text.peek().is_some() {
        let name: String =
            std::iter::from_fn(|| text.next_if(|c| c.is_ascii_alphanumeric() || *c == '_'))
                .collect();
        skip_spaces(&mut text);
        if name.is_empty() || text.next() != Some('=') {
            return Err(invalid(
                "expected postgres://USER:PASSWORD@HOST/DATABASE, or `host=… dbname=…`",
            ));
        }
        skip_spaces(&mut text);
        let (quoted, mut value) = (text.next_if_eq(&'\'').is_some(), String::new());
        loop {
            match text.next() {
                None if quoted => return Err(invalid("a quote in it is not closed")),
                None => break,
                Some('\'') if quoted => break,
                Some(space) if space.is_whitespace() && !quoted => break,
                Some('\\') => value.extend(text.next()),
                Some(other) => value.push(other),
            }
        }
        settings.insert(name, value);
        skip_spaces(&mut text);
    }
    Ok(settings)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn both_forms_give_the_same_settings() {
        for (url, pairs) in [
            (
                "postgres://ann:a%20b'c@one:1,[::1]/shop?sslmode=require",
                r"user=ann password = 'a b\'c' host=one,::1 port=1, dbname=shop sslmode=require",
            ),
            (
                "postgresql://ann:a?b/c@one",
                "user=ann password=a?b/c host=one",
            ),
            (
                "postgres://one/shop?user=ann@two",
                "host=one dbname=shop user=ann@two",
            ),
            (
                "postgres://one/?host=%2Frun&password=",
                "host=/run password=''",
            ),
        ] {
            assert_eq!(read(url).ok(), Some(read(pairs).expect(pairs)), "{url}");
        }
    }

    #[test]
    fn what_is_neither_form_is_refused() {
        for text in ["mysql://one", "host='one", "host", "postgres://one?ssl"] {
            assert!(read(text).is_err(), "{text}");
        }
    }
}
