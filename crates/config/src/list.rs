//! A paged JSON list at a provider's API.

use std::fmt;

use hookwell_providers::{Json, Provider};
use serde_json::Value;

use crate::Error;
use crate::node::Node;

#[derive(Clone, Debug)]
pub struct List {
    /// Follows the API's URL. It may have a query.
    pub path: String,
    pub items: Field,
    /// Within an item.
    pub id: Field,
    pub next: Next,
    /// Says whether there are further pages.
    pub more: Option<Field>,
    /// The API never points to a page that turns out empty.
    pub never_ends_empty: bool,
}

/// How the next page is found.
#[derive(Clone, Debug)]
pub enum Next {
    LinkHeader,
    /// A URL in the body.
    Link(Field),
    /// A value in the body, sent back as a query parameter.
    Cursor {
        at: Field,
        param: String,
    },
    /// The last item's id, sent as a query parameter.
    LastItem {
        param: String,
    },
    /// Oldest first: ask again from the last item's time, until a page is not full.
    Time {
        page_size: usize,
    },
}

/// A place in a JSON value, written with dots. Empty means the value itself.
#[derive(Clone, Debug, Default)]
pub struct Field(String);

impl Field {
    pub fn new(path: &str) -> Self {
        Self(path.to_owned())
    }

    fn steps(&self) -> impl Iterator<Item = &str> {
        self.0.split('.').filter(|step| !step.is_empty())
    }

    /// None for null too.
    pub fn of<'a>(&self, value: &'a Json) -> Option<&'a Json> {
        self.steps()
            .try_fold(value, Json::get)
            .filter(|found| !found.is_null())
    }

    /// Puts `inner` at this place, making objects on the way.
    pub fn put(&self, value: &mut Value, inner: Value) {
        *self.steps().fold(value, |value, name| {
            if !value.is_object() {
                *value = Value::Null;
            }
            &mut value[name]
        }) = inner;
    }

    /// A string that is not empty, or a number's digits.
    pub fn text(&self, value: &Json) -> Option<String> {
        self.of(value)?.id().map(String::from)
    }

    pub(crate) fn read(node: &Node<'_>) -> Result<Self, Error> {
        node.text().map(Self::new)
    }
}

impl fmt::Display for Field {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(if self.0.is_empty() {
            "the top level"
        } else {
            &self.0
        })
    }
}

impl List {
    /// Paged as the provider's lists usually are.
    pub fn usual(provider: Provider, path: &str) -> Self {
        let bare = Self {
            path: path.to_owned(),
            items: Field::default(),
            id: Field::new("id"),
            next: Next::LinkHeader,
            more: None,
            never_ends_empty: provider == Provider::GITHUB,
        };
        if provider != Provider::STRIPE {
            return bare;
        }
        Self {
            items: Field::new("data"),
            next: Next::LastItem {
                param: "starting_after".to_owned(),
            },
            more: Some(Field::new("has_more")),
            never_ends_empty: true,
            ..bare
        }
    }

    /// From a path, or from a table whose keys the caller has checked.
    pub(crate) fn read(node: &Node<'_>, provider: Provider) -> Result<Self, Error> {
        if node.as_str().is_some() {
            return Ok(Self::usual(provider, node.parse(api_path)?));
        }
        let usual = Self::usual(provider, node.get("path").parse(api_path)?);
        let more = node.get("more").optional(Field::read)?.or(usual.more);
        Ok(Self {
            items: node.get("items").or(usual.items, Field::read)?,
            id: node.get("id").or(usual.id, Field::read)?,
            next: node.get("next").or(usual.next, Next::read)?,
            never_ends_empty: usual.never_ends_empty || more.is_some(),
            more,
            path: usual.path,
        })
    }
}

impl Next {
    fn read(node: &Node<'_>) -> Result<Self, Error> {
        let [by, at, param, page_size] = node.fields(["by", "at", "param", "page_size"])?;
        let param = || param.text().map(str::to_owned);
        Ok(match by.text()? {
            "link_header" => Self::LinkHeader,
            "link" => Self::Link(Field::read(&at)?),
            "cursor" => Self::Cursor {
                at: Field::read(&at)?,
                param: param()?,
            },
            "last_item" => Self::LastItem { param: param()? },
            "time" => Self::Time {
                page_size: page_size.integer(2..=100_000)?,
            },
            _ => {
                return Err(
                    by.error(r#"expected "link_header", "link", "cursor", "last_item" or "time""#)
                );
            }
        })
    }
}

pub(crate) fn api_path(text: &str) -> Result<&str, &'static str> {
    text.starts_with('/')
        .then_some(text)
        .ok_or("expected a path that starts with `/`; it follows the source's `api.url`")
}
