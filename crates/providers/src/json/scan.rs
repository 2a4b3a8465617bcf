//! Looks at the structure of JSON text without parsing it.

const MAX_DEPTH: usize = 127;

/// The bytes of valid JSON that are no part of a string, with their offsets.
pub(super) fn outside_strings(json: &str) -> impl Iterator<Item = (usize, u8)> {
    let (mut in_string, mut escaped) = (false, false);
    json.bytes().enumerate().filter(move |&(_, byte)| {
        let was_in_string = in_string;
        in_string ^= byte == b'"' && !escaped;
        escaped = byte == b'\\' && !escaped;
        !was_in_string && !in_string
    })
}

pub(super) fn is_too_deep(json: &str) -> bool {
    let mut depth = 0_usize;
    // Counting brackets is far quicker than telling which are in strings, and nearly always enough.
    json.bytes()
        .filter(|byte| matches!(byte, b'[' | b'{'))
        .count()
        > MAX_DEPTH
        && outside_strings(json).any(|(_, byte)| {
            match byte {
                b'[' | b'{' => depth += 1,
                b']' | b'}' => depth -= 1,
                _ => {}
            }
            depth > MAX_DEPTH
        })
}
