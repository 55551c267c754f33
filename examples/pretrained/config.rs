//! The settings that come with a model, in files of JSON.

use std::path::Path;

use serde::de::DeserializeOwned;
use serde_json::Value;
use situ::{ErrorKind, Result};

use crate::text;

/// Reads the settings that `T` names, and refuses the file if it asks for what the example lacks.
///
/// `supported` is an object with the one value that the example implements for each of some other settings. With
/// another value the weights would still load, but the answers would be wrong. A key such as `outer/inner` looks inside
/// an object. The file may leave any of them out.
pub fn read_config<T: DeserializeOwned>(path: &Path, supported: &Value) -> Result<T> {
    text::read_json(path, |text| {
        let json: Value = serde_json::from_str(text).map_err(|error| error.to_string())?;
        for (key, supported) in supported.as_object().into_iter().flatten() {
            if let Some(value) = json.pointer(&format!("/{key}")).filter(|&value| value != supported) {
                return Err(format!("`{key}` is {value}, and this example has only {supported}"));
            }
        }
        // An error from the text says where it is, which one from `json` could not.
        serde_json::from_str(text).map_err(|error| error.to_string())
    })
}

/// Refuses the file at `path` unless its `width` can be shared evenly among its `heads` of attention.
pub fn check_heads(path: &Path, width: usize, heads: usize) -> Result<()> {
    if width.checked_rem(heads) == Some(0) {
        return Ok(());
    }
    Err(text::in_file(
        ErrorKind::Format,
        path,
        format!("a width of {width} does not divide into {heads} heads"),
    ))
}
