//! Reads a file of keys. A misread key would let its effect happen twice, so whatever is in doubt is refused.

use std::collections::HashSet;

use serde_json::Value;

const MAX_KEY_BYTES: usize = 4096;
/// The admin API takes 1,000 keys and 1 MiB in a request, and JSON's escapes can double a key.
const BATCH_KEYS: usize = 1000;
const BATCH_BYTES: usize = 500_000;

#[derive(Debug, PartialEq, thiserror::Error)]
#[error("line {line}: {fault}")]
pub struct BadLine {
    line: usize,
    fault: Fault,
}

#[derive(Debug, PartialEq, thiserror::Error)]
enum Fault {
    #[error("this is not UTF-8 text; save the file as UTF-8")]
    Encoding,
    #[error(
        "{0:?} suggests several columns; keep one key per line, in double quotes if it contains that character"
    )]
    Columns(char),
    #[error(
        "unmatched or unusual quotes; write a key bare or as \"key\", with any \" inside it doubled"
    )]
    Quotes,
    #[error(
        "a key of several parts is a JSON array of strings and numbers on one line, such as [\"acct_1\", 7]"
    )]
    List,
    #[error("it contains the invisible character {0:?}")]
    Invisible(char),
    #[error("this looks like a table's heading and not a key; delete it")]
    Heading,
    #[error("this looks like a number that a spreadsheet has rounded; export the column as text")]
    Rounded,
    #[error("a key is at most {MAX_KEY_BYTES} bytes")]
    TooLong,
}

/// Gives the distinct keys, in the file's order.
pub fn parse(bytes: &[u8]) -> Result<Vec<String>, BadLine> {
    let text = str::from_utf8(bytes).map_err(|error| BadLine {
        line: lines(&String::from_utf8_lossy(&bytes[..error.valid_up_to()])).count(),
        fault: Fault::Encoding,
    })?;
    let (mut keys, mut seen) = (Vec::new(), HashSet::new());
    for (line, text) in (1..).zip(lines(text)) {
        let key = key(text, keys.is_empty()).map_err(|fault| BadLine { line, fault })?;
        if !key.is_empty() && seen.insert(key.clone()) {
            keys.push(key);
        }
    }
    Ok(keys)
}

/// Splits the keys into groups that each fit in one request.
pub fn batches(keys: &[String]) -> impl Iterator<Item = &[String]> {
    let longest = keys.iter().map(String::len).fold(1, usize::max);
    keys.chunks((BATCH_BYTES / longest).clamp(1, BATCH_KEYS))
}

fn lines(text: &str) -> impl Iterator<Item = &str> {
    text.split("\r\n").flat_map(|part| part.split(['\n', '\r']))
}

/// Files joined with `cat` have byte order marks on later lines too.
fn trim(text: &str) -> &str {
    text.trim_matches(|c: char| c.is_whitespace() || c == '\u{feff}')
}

/// Reads the key on one line. A blank line gives an empty string.
fn key(line: &str, first: bool) -> Result<String, Fault> {
    let line = trim(line);
    let quoted = line.strip_prefix('"').map(unquote).transpose()?;
    let key = trim(quoted.as_deref().unwrap_or(line));
    if key.len() > MAX_KEY_BYTES {
        return Err(Fault::TooLong);
    }
    if key.contains('\0') {
        return Err(Fault::Encoding);
    }
    if first && names_a_column(key) || key.starts_with("---") && key.trim_matches('-').is_empty() {
        return Err(Fault::Heading);
    }
    if key.starts_with('[') {
        match list(key) {
            Some(list) => return Ok(list),
            None if quoted.is_none() => return Err(Fault::List),
            None => {}
        }
    }
    if quoted.is_none() {
        if let Some(separator) = key.chars().find(|c| separates(*c)) {
            return Err(Fault::Columns(separator));
        }
        if key.contains('"') || key.starts_with(['\'', '`', '‘', '“', '„']) {
            return Err(Fault::Quotes);
        }
    }
    if let Some(c) = key.chars().find(|c| is_invisible(*c)) {
        return Err(Fault::Invisible(c));
    }
    if key.contains("E+") && key.replace(',', ".").parse::<f64>().is_ok() {
        return Err(Fault::Rounded);
    }
    Ok(key.into())
}

/// Reads a CSV field from just after its opening quote. The `csv` crate accepts unclosed and stray quotes, which must be
/// refused here.
fn unquote(mut rest: &str) -> Result<String, Fault> {
    let mut field = String::new();
    loop {
        let (part, after) = rest.split_once('"').ok_or(Fault::Quotes)?;
        field.push_str(part);
        match after.chars().next() {
            None => return Ok(field),
            Some('"') => field.push('"'),
            Some(c) if separates(c) => return Err(Fault::Columns(c)),
            Some(_) => return Err(Fault::Quotes),
        }
        rest = &after[1..];
    }
}

/// Rewrites a JSON array without spaces, so that two spellings of one key are counted once.
fn list(text: &str) -> Option<String> {
    let parts: Vec<Value> = serde_json::from_str(text).ok()?;
    let fit = !parts.is_empty()
        && parts
            .iter()
            .all(|part| part.is_string() || part.is_number());
    fit.then(|| Value::from(parts).to_string())
}

fn separates(c: char) -> bool {
    c.is_whitespace() || matches!(c, ',' | ';' | '|')
}

fn is_invisible(c: char) -> bool {
    c.is_control()
        || matches!(
            c,
            '\u{200b}' | '\u{200e}' | '\u{200f}' | '\u{202a}'
                ..='\u{202e}' | '\u{2060}' | '\u{feff}'
        )
}

/// Whether the text looks like a column's name, such as `id`, `stripe_id` and `Invoice ID`.
fn names_a_column(text: &str) -> bool {
    let name = text.to_ascii_lowercase();
    let last_word = name.rsplit(['_', ' ']).next();
    matches!(last_word, Some("id" | "ids" | "key" | "keys"))
        && name
            .chars()
            .all(|c| c.is_ascii_alphabetic() || matches!(c, '_' | ' '))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_file_as_people_save_it_reads_like_a_clean_one() {
        for text in [
            "in_1\nin_2\n",
            "in_1\nin_2",
            "\u{feff}in_1\r\nin_2\r\n",
            "in_1\rin_2\r",
            "\n  in_1\t\n\n \n\u{a0}in_2 \n\n",
            "\u{feff}\"in_1\"\r\n\"\"\r\n \" in_2\" \r\n",
            "\u{feff}in_1\n\u{feff}in_2\n\"in_1\"\n",
        ] {
            assert_eq!(
                parse(text.as_bytes()).unwrap(),
                ["in_1", "in_2"],
                "{text:?}"
            );
        }
    }

    #[test]
    fn quotes_and_lists_carry_separators() {
        for (line, key) in [
            (r#""Smith, J; a|b""#, "Smith, J; a|b"),
            (r#""5"" disk""#, r#"5" disk"#),
            (r#"["acct_1", 7]"#, r#"["acct_1",7]"#),
            (r#""[""acct_1"", 7]""#, r#"["acct_1",7]"#),
            (r#""[draft] 1""#, "[draft] 1"),
            ("gid://shopify/Order/007", "gid://shopify/Order/007"),
            ("o'neil@example.com", "o'neil@example.com"),
            ("in_9_id", "in_9_id"),
        ] {
            assert_eq!(parse(line.as_bytes()).unwrap(), [key]);
        }
    }

    #[test]
    fn what_is_in_doubt_is_refused_with_its_line() {
        let long = "k".repeat(MAX_KEY_BYTES + 1);
        let cases: [(&[u8], _, _); _] = [
            (b"a\r\n\r\nb,4900\r\n", 3, Fault::Columns(',')),
            (b"\"a\";\"b\"", 1, Fault::Columns(';')),
            (b"a\tb", 1, Fault::Columns('\t')),
            (b"a b", 1, Fault::Columns(' ')),
            (b"a|b", 1, Fault::Columns('|')),
            (b"a\n\"b\nc\"", 2, Fault::Quotes),
            (b"'a'", 1, Fault::Quotes),
            ("“a”".as_bytes(), 1, Fault::Quotes),
            (b"[\n\"a\"\n]", 1, Fault::List),
            (b"[null]", 1, Fault::List),
            (b"\n\"Invoice ID\"\na", 2, Fault::Heading),
            (b" invoice\n-------\n a\n(1 row)", 2, Fault::Heading),
            (b"1\n8.2E+17", 2, Fault::Rounded),
            ("a\u{200b}".as_bytes(), 1, Fault::Invisible('\u{200b}')),
            (b"a\ncaf\xe9", 2, Fault::Encoding),
            (b"\xff\xfea\0", 1, Fault::Encoding),
            (b"a\0\n\0", 1, Fault::Encoding),
            (long.as_bytes(), 1, Fault::TooLong),
        ];
        for (bytes, line, fault) in cases {
            assert_eq!(parse(bytes), Err(BadLine { line, fault }));
        }
    }

    #[test]
    fn batches_fit_a_request() {
        for key in ["k".into(), "\"".repeat(MAX_KEY_BYTES)] {
            let keys = vec![key; 1001];
            assert_eq!(batches(&keys).flatten().count(), keys.len());
            for batch in batches(&keys) {
                assert!(batch.len() <= 1000 && Value::from(batch).to_string().len() < 1 << 20);
            }
        }
    }
}
