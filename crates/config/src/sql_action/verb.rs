//! Finds what kind of statement some SQL is, past its comments and its `WITH`.

const VERBS: [&str; 7] = [
    "select", "insert", "update", "delete", "merge", "values", "table",
];

pub(super) fn is_update(sql: &str) -> bool {
    let sql = sql.to_ascii_lowercase();
    let tokens = outermost(&sql);
    let verb = match tokens.first() {
        // A query in the `WITH` may be named like a verb.
        Some(&"with") => tokens
            .windows(2)
            .find(|pair| VERBS.contains(&pair[1]) && !["with", "recursive", ","].contains(&pair[0]))
            .map(|pair| &pair[1]),
        first => first,
    };
    verb == Some(&"update")
}

/// The tokens outside all parentheses and comments. A parenthesized group is reduced to its closing parenthesis.
fn outermost(mut sql: &str) -> Vec<&str> {
    let (mut tokens, mut depth) = (Vec::new(), 0_usize);
    while !sql.is_empty() {
        let (token, rest) = sql.split_at_checked(token_length(sql)).unwrap_or((sql, ""));
        sql = rest;
        match token {
            "(" => depth += 1,
            ")" => depth = depth.saturating_sub(1),
            _ => {}
        }
        let blank = token.trim().is_empty()
            || token == ";"
            || token.starts_with("--")
            || token.starts_with("/*");
        if depth == 0 && !blank {
            tokens.push(token);
        }
    }
    tokens
}

fn is_in_word(byte: &u8) -> bool {
    byte.is_ascii_alphanumeric() || *byte == b'_' || !byte.is_ascii()
}

fn token_length(sql: &str) -> usize {
    let bytes = sql.as_bytes();
    let past = |end: &str, from: usize| {
        sql[from..]
            .find(end)
            .map_or(sql.len(), |at| from + at + end.len())
    };
    match bytes {
        [b'-', b'-', ..] => sql.find(['\n', '\r']).unwrap_or(sql.len()),
        [b'/', b'*', ..] => comment_length(bytes),
        [b'e', b'\'', ..] => escaped_length(bytes),
        // A doubled quote reads as two strings, which does no harm.
        [b'\'' | b'"', ..] => past(&sql[..1], 1),
        [b'$', rest @ ..] => {
            let tag = 1 + rest.iter().take_while(|byte| is_in_word(byte)).count();
            match bytes.get(tag) {
                Some(b'$') => past(&sql[..=tag], tag + 1),
                _ => tag,
            }
        }
        [first, ..] if is_in_word(first) => bytes
            .iter()
            .take_while(|byte| is_in_word(byte) || **byte == b'$')
            .count(),
        _ => 1,
    }
}

/// Comments nest.
fn comment_length(bytes: &[u8]) -> usize {
    let (mut at, mut depth) = (2, 1_usize);
    while depth > 0 && at < bytes.len() {
        (at, depth) = match &bytes[at..] {
            [b'/', b'*', ..] => (at + 2, depth + 1),
            [b'*', b'/', ..] => (at + 2, depth - 1),
            _ => (at + 1, depth),
        };
    }
    at
}

/// In `E'…'`, a backslash takes the next character with it.
fn escaped_length(bytes: &[u8]) -> usize {
    let mut at = 2;
    loop {
        match bytes.get(at..).unwrap_or_default() {
            [] => return bytes.len(),
            [b'\\', ..] | [b'\'', b'\'', ..] => at += 2,
            [b'\'', ..] => return at + 1,
            _ => at += 1,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::is_update;

    #[test]
    fn an_update_is_found_behind_comments_and_with() {
        for sql in [
            " UPDATE a set b = $1",
            "-- select é\n/* a /* nested */ insert */update a set b = 1",
            r"with recursive delete (n) as (select ')', e'\')', $x$ ) $x$, $1), é as (select 1) update a set b = 1",
        ] {
            assert!(is_update(sql), "{sql}");
        }
    }

    #[test]
    fn other_statements_that_hold_the_word_are_not_updates() {
        for sql in [
            "insert into a values (1) on conflict (id) do update set b = 1",
            "with update as (update a set b = 1) select from a for update",
            "/* update",
            "select 'update",
            "with e'\\",
            "",
        ] {
            assert!(!is_update(sql), "{sql}");
        }
    }
}
