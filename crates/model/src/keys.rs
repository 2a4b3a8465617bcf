//! The hashes that decide what is a duplicate. They are stored, so their derivation never changes.

use ring::digest::{Context, SHA256};

/// SHA-256 of a kind and its parts, each prefixed by its length.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Hash([u8; 32]);

impl Hash {
    fn of<'a>(kind: &'a str, parts: impl IntoIterator<Item = &'a [u8]>) -> Self {
        let mut context = Context::new(&SHA256);
        for part in std::iter::once(kind.as_bytes()).chain(parts) {
            context.update(&(part.len() as u64).to_be_bytes());
            context.update(part);
        }
        Self::stored(context.finish().as_ref())
    }

    pub fn event(source: &str, event_id: &str) -> Self {
        Self::of("event", [source.as_bytes(), event_id.as_bytes()])
    }

    pub fn object(parts: &[impl AsRef<str>]) -> Self {
        Self::of("object", parts.iter().map(|part| part.as_ref().as_bytes()))
    }

    /// The hash of one property of this object.
    pub fn property(&self, name: &str) -> Self {
        Self::of("property", [self.bytes(), name.as_bytes()])
    }

    /// The digest of a quarantined message.
    pub fn message(message: &[u8]) -> Self {
        Self::of("message", [message])
    }

    /// Reads back what [`bytes`](Self::bytes) gave.
    pub fn stored(bytes: &[u8]) -> Self {
        Self(bytes.try_into().unwrap_or_default())
    }

    pub fn bytes(&self) -> &[u8] {
        &self.0
    }

    /// Derived, not random, so that even a ledger restored from a backup repeats the same key.
    pub fn idempotency_key(&self, first_name: &str, generation: i32) -> String {
        let hash = Self::of(
            "idempotency",
            [
                first_name.as_bytes(),
                self.bytes(),
                &generation.to_be_bytes(),
            ],
        );
        format!("hw_{}", hex::encode(&hash.0[..16]))
    }

    /// The key of this object's marker row in a user's database.
    pub fn fence_key(&self, first_name: &str) -> String {
        format!(
            "object_{}",
            hex::encode(&Self::of("fence", [first_name.as_bytes(), self.bytes()]).0[..16])
        )
    }
}

/// What makes a run unique within its effect.
#[derive(Clone, Debug)]
pub struct RunKey {
    pub hash: Hash,
    /// The key as people see it.
    pub text: String,
}

impl RunKey {
    /// The key of an effect that runs once per event.
    pub fn event(source: &str, event_id: &str) -> Self {
        Self {
            hash: Hash::event(source, event_id),
            text: event_id.to_owned(),
        }
    }

    /// The key of an effect that runs once per business key. Several parts are shown as a JSON array.
    pub fn business(parts: &[String]) -> Self {
        let text = match parts {
            [only] => only.clone(),
            several => serde_json::Value::from(several).to_string(),
        };
        Self {
            hash: Hash::of("business", parts.iter().map(String::as_bytes)),
            text,
        }
    }

    /// The key of a placeholder, which no real run can have.
    pub fn placeholder(source: &str, event_id: &str) -> Self {
        Self {
            hash: Hash::of("placeholder", [source.as_bytes(), event_id.as_bytes()]),
            text: event_id.to_owned(),
        }
    }

    /// Every hash that a key with this text could have, for looking a run up by what a person typed.
    pub fn candidates(text: &str, sources: &[String]) -> Vec<Hash> {
        let list = serde_json::from_str::<Vec<String>>(text).ok();
        let business = list
            .into_iter()
            .chain([vec![text.to_owned()]])
            .map(|parts| Self::business(&parts));
        let per_event = sources
            .iter()
            .flat_map(|source| [Self::event(source, text), Self::placeholder(source, text)]);
        business.chain(per_event).map(|key| key.hash).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn business(parts: &[&str]) -> RunKey {
        RunKey::business(
            &parts
                .iter()
                .map(|part| part.to_string())
                .collect::<Vec<_>>(),
        )
    }

    #[test]
    fn stored_derivations_never_change() {
        let event = Hash::event("stripe", "evt_1");
        assert_eq!(
            hex::encode(event.0),
            "e0d0ef87328d89da527a0d817e02ef6c2a77ddbc573975ab0039a824e8e74433"
        );
        assert_eq!(
            hex::encode(business(&["a", "b"]).hash.0),
            "6e6b3a458bc9af2a50d667a81892e03b6d36e0aca24001759f910f884e4fbc74"
        );
        assert_eq!(
            hex::encode(Hash::object(&["sub_1"]).0),
            "6735fd6ea75504c7f5775d46d7c6f1ef51b9ee79d4ebfab61494827763f3de95"
        );
        assert_eq!(
            event.idempotency_key("app", 0),
            "hw_0d6e48be3e1a39a35aba3a86682feec5"
        );
    }

    #[test]
    fn parts_do_not_run_together() {
        assert_ne!(business(&["ab", "c"]).hash, business(&["a", "bc"]).hash);
        assert_ne!(business(&["a", "b"]).hash, business(&[r#"["a","b"]"#]).hash);
        assert_ne!(
            business(&["stripe", "evt_1"]).hash,
            Hash::event("stripe", "evt_1")
        );
    }

    #[test]
    fn a_key_is_found_by_the_text_it_shows() {
        let sources = ["stripe".to_owned()];
        for key in [
            business(&["a"]),
            business(&["a", "b"]),
            RunKey::event("stripe", "e"),
            RunKey::placeholder("stripe", "e"),
        ] {
            assert!(
                RunKey::candidates(&key.text, &sources).contains(&key.hash),
                "{}",
                key.text
            );
        }
    }
}
