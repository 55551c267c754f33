//! The JSON of safetensors headers and of shard indices.
//!
//! The parser is `miniserde`, which does not recurse, so no nesting overflows the stack. `serde_json` would also add
//! `PartialEq` impls to the integers, after which `assert_eq!(x.shape(), [])` no longer compiles in a user's crate.

use miniserde::json::{self, Number};
pub(super) use miniserde::json::{Object, Value};

/// The most bytes of JSON that are read. The `safetensors` library has the same limit.
pub(super) const MAX_LEN: u64 = 100_000_000;

pub(super) fn parse(text: &[u8]) -> Option<Value> {
    json::from_str(str::from_utf8(without_preamble(text)).ok()?).ok()
}

/// `text` without a byte order mark and leading white space.
pub(super) fn without_preamble(text: &[u8]) -> &[u8] {
    text.strip_prefix("\u{feff}".as_bytes()).unwrap_or(text).trim_ascii_start()
}

/// `text` in quotes, with escapes.
pub(super) fn quoted(text: &str) -> String {
    json::to_string(text)
}

pub(super) fn object(value: &Value) -> Option<&Object> {
    if let Value::Object(object) = value { Some(object) } else { None }
}

pub(super) fn field<'a>(value: &'a Value, key: &str) -> Option<&'a Value> {
    object(value)?.get(key)
}

pub(super) fn string(value: &Value) -> Option<&str> {
    if let Value::String(text) = value { Some(text) } else { None }
}

/// An array of whole numbers.
pub(super) fn numbers<T: TryFrom<u64>>(value: &Value) -> Option<Vec<T>> {
    let Value::Array(items) = value else { return None };
    let number =
        |item: &Value| if let Value::Number(Number::U64(n)) = *item { n.try_into().ok() } else { None };
    items.iter().map(number).collect()
}
