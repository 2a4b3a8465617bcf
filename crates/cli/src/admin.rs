//! Finds the admin API and calls it.

use reqwest::{Client, Method, RequestBuilder, StatusCode, Url};
use serde::Deserialize;
use serde_json::Value;

use crate::error::Error;
use crate::project::Project;
use crate::records::Page;
use crate::{http, output};

const DEFAULT_URL: &str = "http://127.0.0.1:8081";

pub struct Admin {
    client: Client,
    base: Url,
    token: String,
}

impl Admin {
    /// The environment wins over a running `hookwell dev`, whose token goes to no other address.
    pub fn find(project: &Project) -> Result<Self, Error> {
        let token = variable("HOOKWELL_ADMIN_TOKEN");
        let (url, token) = match variable("HOOKWELL_ADMIN_URL") {
            Some(url) => (url, token.ok_or(Error::NoToken)?),
            None => match project.running_dev()? {
                Some(dev) => (dev.admin_url, token.unwrap_or(dev.admin_token)),
                None => (DEFAULT_URL.into(), token.ok_or(Error::NoAdmin)?),
            },
        };
        Self::at(&url, token)
    }

    pub fn at(url: &str, token: String) -> Result<Self, Error> {
        let base = http::url("HOOKWELL_ADMIN_URL", url)?;
        Ok(Self {
            client: http::client(&base)?,
            base,
            token,
        })
    }

    pub fn get(&self, route: &str) -> RequestBuilder {
        self.request(Method::GET, route)
    }

    pub fn post(&self, route: &str) -> RequestBuilder {
        self.request(Method::POST, route)
    }

    fn request(&self, method: Method, route: &str) -> RequestBuilder {
        let mut url = self.base.clone();
        url.set_path(&format!(
            "{}/api/v1/{route}",
            self.base.path().trim_end_matches('/')
        ));
        let request = self.client.request(method, url).bearer_auth(&self.token);
        // For the audit trail.
        match variable("USER").filter(|name| !name.contains(char::is_control)) {
            Some(name) => request.header("hookwell-actor", name),
            None => request,
        }
    }
}

/// Makes the call and gives its JSON untouched, so that `--json` keeps fields this version does not know.
pub async fn call(request: RequestBuilder) -> Result<Value, Error> {
    let answer = http::exchange("the admin API", request).await?;
    match answer.status {
        StatusCode::UNAUTHORIZED => Err(Error::WrongToken),
        status if status.is_success() => {
            serde_json::from_slice(&answer.body).map_err(Error::StrangeAnswer)
        }
        status => Err(Error::Refused {
            service: "the admin API",
            status,
            detail: answer.detail(),
        }),
    }
}

pub fn decode<'a, T: Deserialize<'a>>(value: &'a Value) -> Result<T, Error> {
    T::deserialize(value).map_err(Error::StrangeAnswer)
}

/// Prints one page of a list as a table. Remarks go to standard error, so that a pipe gets only rows.
pub fn print_page<T>(
    page: Page<T>,
    noun: &str,
    header: &[&str],
    row: fn(T) -> Vec<String>,
) -> Result<(), Error> {
    if page.data.is_empty() {
        output::note(format!("No {noun} found."));
        return Ok(());
    }
    output::table(header, page.data.into_iter().map(row))?;
    if let Some(cursor) = page.next {
        output::note(format!("There are more: add --cursor {cursor}"));
    }
    Ok(())
}

fn variable(name: &str) -> Option<String> {
    let value = std::env::var(name).ok()?;
    Some(value.trim().to_owned()).filter(|value| !value.is_empty())
}
