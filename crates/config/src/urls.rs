//! Checks the URLs that the config holds. No error quotes one, since it may hold a password.

use url::Url;

pub(crate) fn http_url(text: &str) -> Result<Url, &'static str> {
    let url = Url::parse(text)
        .ok()
        .filter(|url| matches!(url.scheme(), "http" | "https"));
    url.ok_or("expected a URL that starts with http:// or https://")
}

/// A URL that paths are appended to. It stays as written, less a final slash, because providers sign their own copy.
pub(crate) fn public_url(text: &str) -> Result<String, &'static str> {
    match http_url(text)? {
        url if url.query().is_some() || url.fragment().is_some() => {
            Err("expected a URL with no `?` or `#`")
        }
        _ => Ok(text.trim().trim_end_matches('/').to_owned()),
    }
}

/// One URL, or several with commas between them. A password may hold a comma too.
pub(crate) fn amqp_urls(text: &str) -> Result<Vec<String>, String> {
    let mut urls: Vec<String> = Vec::new();
    for piece in text.split(',').map(str::trim) {
        match urls.last_mut().filter(|_| !piece.contains("://")) {
            Some(url) => url.extend([",", piece]),
            None => urls.push(piece.to_owned()),
        }
    }
    urls.iter().try_for_each(|text| match Url::parse(text) {
        Ok(url) if matches!(url.scheme(), "amqp" | "amqps") => Ok(()),
        Ok(_) => Err("expected a URL that starts with amqp:// or amqps://".to_owned()),
        Err(cause) => Err(format!("not a valid amqp:// URL: {cause}")),
    })?;
    Ok(urls)
}

/// Checks only the start, because Postgres allows URLs that a general parser refuses, such as lists of hosts.
pub(crate) fn postgres_url(text: &str) -> Result<(), &'static str> {
    let is_setting = |name: &str| {
        name.trim()
            .chars()
            .all(|c| c.is_ascii_lowercase() || c == '_')
    };
    match (text.split_once("://"), text.split_once('=')) {
        (Some(("postgres" | "postgresql", _)), _) => Ok(()),
        (_, Some((name, _))) if is_setting(name) => Ok(()),
        _ => Err("expected a URL that starts with postgres://"),
    }
}

pub(crate) fn api_url(text: &str) -> Result<Url, &'static str> {
    let url = Url::parse(text)
        .ok()
        .filter(|url| matches!(url.scheme(), "http" | "https") && url.query().is_none());
    url.ok_or("expected a URL that starts with http:// or https:// and has no query")
}
