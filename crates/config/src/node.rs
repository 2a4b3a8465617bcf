//! Reads parsed TOML so that every error has a line and a key, and none quotes a value.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::fmt::Display;
use std::ops::RangeInclusive;
use std::path::{Path, PathBuf};

use hookwell_providers::Provider;
use toml::Spanned;
use toml::de::DeValue;

use crate::error::suggest;
use crate::{Error, Place};

pub(crate) struct File<'a> {
    pub path: &'a Path,
    pub text: &'a str,
    /// The other files that it names.
    pub named: RefCell<Vec<PathBuf>>,
}

impl<'a> File<'a> {
    pub fn new(path: &'a Path, text: &'a str) -> Self {
        Self {
            path,
            text,
            named: RefCell::default(),
        }
    }

    pub fn place(&self, offset: Option<usize>, key: &str) -> Place {
        let line = offset.map(|offset| {
            1 + self
                .text
                .bytes()
                .take(offset)
                .filter(|&byte| byte == b'\n')
                .count()
        });
        Place {
            file: self.path.to_owned(),
            line,
            key: key.to_owned(),
        }
    }
}

/// A value of the file, or the absence of one.
#[derive(Clone)]
pub(crate) struct Node<'a> {
    file: &'a File<'a>,
    key: String,
    offset: Option<usize>,
    pub value: Option<&'a DeValue<'a>>,
}

impl<'a> Node<'a> {
    pub fn root(file: &'a File<'a>, value: &'a DeValue<'a>) -> Self {
        Self {
            file,
            key: String::new(),
            offset: None,
            value: Some(value),
        }
    }

    pub fn place(&self) -> Place {
        self.file.place(self.offset, &self.key)
    }

    pub fn error(&self, cause: impl Display) -> Error {
        self.place().error(cause)
    }

    pub fn expected(&self, what: &str) -> Error {
        match self.value {
            Some(value) => self.error(format!("expected {what}, found {}", kind(value))),
            None => self.error(format!("missing; expected {what}")),
        }
    }

    pub fn is_set(&self) -> bool {
        self.value.is_some()
    }

    /// An absent child keeps this table's line, which is where it would go.
    pub fn get(&self, name: &str) -> Self {
        let name_shown = name.escape_debug();
        let key = match self.key.as_str() {
            "" => name_shown.to_string(),
            parent => format!("{parent}.{name_shown}"),
        };
        self.child(key, self.value.and_then(|table| table.get(name)))
    }

    fn child(&self, key: String, value: Option<&'a Spanned<DeValue<'a>>>) -> Self {
        let offset = value.map(|value| value.span().start).or(self.offset);
        Self {
            file: self.file,
            key,
            offset,
            value: value.map(Spanned::get_ref),
        }
    }

    /// A table's entries, in the file's order. An absent table has none.
    pub fn entries(&self) -> Result<Vec<(&'a str, Self)>, Error> {
        let Some(value) = self.value else {
            return Ok(Vec::new());
        };
        let table = value.as_table().ok_or_else(|| self.expected("a table"))?;
        let names = table.keys().map(|name| &**name.get_ref());
        let mut entries: Vec<_> = names.map(|name| (name, self.get(name))).collect();
        entries.sort_by_key(|(_, node)| node.offset);
        Ok(entries)
    }

    /// The named children of a table that may have no others.
    pub fn fields<const N: usize>(&self, names: [&str; N]) -> Result<[Self; N], Error> {
        #[cfg(test)]
        crate::schema::tests::saw(&self.key, &names);
        match self
            .entries()?
            .iter()
            .find(|(name, _)| !names.contains(name))
        {
            Some((name, node)) => {
                Err(node.error(format!("unknown key; {}", suggest(name, &names))))
            }
            None => Ok(names.map(|name| self.get(name))),
        }
    }

    /// Like [`fields`](Self::fields), for a feature that `true` turns on with its defaults.
    pub fn settings<const N: usize>(&self, names: [&str; N]) -> Result<[Self; N], Error> {
        match self.value {
            Some(DeValue::Boolean(true)) => Ok(names.map(|name| self.get(name))),
            Some(DeValue::Table(_)) | None => self.fields(names),
            Some(_) => Err(self.expected("true, false or a table")),
        }
    }

    /// Reads a feature that is off when absent or `false`.
    pub fn feature<T>(
        &self,
        read: impl FnOnce(&Self) -> Result<T, Error>,
    ) -> Result<Option<T>, Error> {
        if self.is_false() {
            Ok(None)
        } else {
            self.optional(read)
        }
    }

    pub fn is_false(&self) -> bool {
        matches!(self.value, Some(DeValue::Boolean(false)))
    }

    pub fn flag(&self) -> Result<bool, Error> {
        self.value
            .and_then(DeValue::as_bool)
            .ok_or_else(|| self.expected("true or false"))
    }

    /// Reads each item of a list. A single value is a list of one.
    pub fn list<T>(
        &self,
        mut read: impl FnMut(&Self) -> Result<T, Error>,
    ) -> Result<Vec<T>, Error> {
        match self.value {
            Some(DeValue::Array(items)) => (items.iter().enumerate())
                .map(|(index, item)| {
                    read(&self.child(format!("{}[{index}]", self.key), Some(item)))
                })
                .collect(),
            Some(_) => Ok(vec![read(self)?]),
            None => Ok(Vec::new()),
        }
    }

    pub fn optional<T>(
        &self,
        read: impl FnOnce(&Self) -> Result<T, Error>,
    ) -> Result<Option<T>, Error> {
        self.value.map(|_| read(self)).transpose()
    }

    pub fn or<T>(
        &self,
        default: T,
        read: impl FnOnce(&Self) -> Result<T, Error>,
    ) -> Result<T, Error> {
        Ok(self.optional(read)?.unwrap_or(default))
    }

    pub fn as_str(&self) -> Option<&'a str> {
        self.value?.as_str()
    }

    /// A string that is not blank.
    pub fn text(&self) -> Result<&'a str, Error> {
        match self.as_str() {
            Some(text) if text.trim().is_empty() => Err(self.error("must not be empty")),
            Some(text) => Ok(text),
            None => Err(self.expected("a string")),
        }
    }

    pub fn parse<T, E: Display>(
        &self,
        parse: impl FnOnce(&'a str) -> Result<T, E>,
    ) -> Result<T, Error> {
        parse(self.text()?).map_err(|cause| self.error(cause))
    }

    /// One of a few words.
    pub fn choice<T: Copy>(&self, choices: &[(&str, T)]) -> Result<T, Error> {
        let text = self.text()?;
        let found = choices.iter().find(|(name, _)| *name == text);
        found.map(|(_, value)| *value).ok_or_else(|| {
            let names: Vec<_> = choices
                .iter()
                .map(|(name, _)| format!(r#""{name}""#))
                .collect();
            self.error(format!("expected one of {}", names.join(", ")))
        })
    }

    /// The source or effect that this names.
    pub fn one_of<'t, T>(
        &self,
        what: &str,
        known: &'t BTreeMap<String, T>,
    ) -> Result<&'t T, Error> {
        let name = self.text()?;
        known.get(name).ok_or_else(|| {
            let names: Vec<_> = known.keys().map(String::as_str).collect();
            self.error(format!(
                "unknown {what} `{}`; {}",
                name.escape_debug(),
                suggest(name, &names)
            ))
        })
    }

    /// Refuses a key that means something for another provider only.
    pub fn only_for(&self, provider: Provider, wanted: Provider) -> Result<(), Error> {
        if self.is_set() && provider != wanted {
            return Err(self.error(format!(
                "only the `{}` provider has this setting",
                wanted.name()
            )));
        }
        Ok(())
    }

    /// A path, relative to the config file.
    pub fn path(&self) -> Result<PathBuf, Error> {
        let path = self.file.path.with_file_name("").join(self.text()?);
        self.file.named.borrow_mut().push(path.clone());
        Ok(path)
    }

    pub fn integer<T>(&self, range: RangeInclusive<T>) -> Result<T, Error>
    where
        T: TryFrom<i64> + PartialOrd + Display,
    {
        let integer = self
            .value
            .and_then(DeValue::as_integer)
            .ok_or_else(|| self.expected("a whole number"))?;
        let number = i64::from_str_radix(integer.as_str(), integer.radix()).ok();
        self.within(number.and_then(|number| T::try_from(number).ok()), range)
    }

    pub fn number(&self, range: RangeInclusive<f64>) -> Result<f64, Error> {
        let text = match self.value {
            Some(DeValue::Float(float)) => float.as_str(),
            Some(DeValue::Integer(integer)) if integer.radix() == 10 => integer.as_str(),
            _ => return Err(self.expected("a number")),
        };
        self.within(text.parse().ok(), range)
    }

    fn within<T: PartialOrd + Display>(
        &self,
        number: Option<T>,
        range: RangeInclusive<T>,
    ) -> Result<T, Error> {
        number
            .filter(|number| range.contains(number))
            .ok_or_else(|| self.error(format!("must be from {} to {}", range.start(), range.end())))
    }

    /// Checks a name that goes into URLs, queue names and metric labels.
    pub fn check_name(&self, name: &str) -> Result<String, Error> {
        let fit = name.len() <= 64
            && name.starts_with(|first: char| first.is_ascii_alphanumeric())
            && name
                .chars()
                .all(|c| c.is_ascii_alphanumeric() || c == '_' || c == '-');
        fit.then(|| name.to_owned()).ok_or_else(|| {
            self.error("a name is up to 64 ASCII letters, digits, `_` and `-`, and starts with a letter or digit")
        })
    }
}

fn kind(value: &DeValue<'_>) -> &'static str {
    match value {
        DeValue::String(_) => "a string",
        DeValue::Integer(_) | DeValue::Float(_) => "a number",
        DeValue::Boolean(_) => "a boolean",
        DeValue::Datetime(_) => "a date",
        DeValue::Array(_) => "a list",
        DeValue::Table(_) => "a table",
    }
}
