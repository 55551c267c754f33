//! What users find in place of a file that situ reads: what failed downloads leave, and other programs' formats.

use std::path::Path;

use super::json::without_preamble;
use crate::error::{Error, error};

const CONVERT: &str = "look for the same weights as safetensors, or convert them";
const DECOMPRESS: &str = "decompress it first";

/// The signature, the description and the remedy.
const KNOWN: &[(&[u8], &str, &str)] = &[
    (
        b"version https://git-lfs",
        "a Git LFS pointer, not the file that it points to",
        "run `git lfs pull` in its repository",
    ),
    (b"/annex/objects/", "a git-annex pointer, not the file that it points to", "run `git annex get` on it"),
    // Downloaders set the room aside first, and fill it in any order.
    (&[0; 64], "all zeros at its start, like an unfinished download", "download it again"),
    (b"GGUF", "a GGUF file", CONVERT),
    (b"\x89HDF", "an HDF5 file, as Keras writes", CONVERT),
    (b"\x28\xb5\x2f\xfd", "compressed by zstd", DECOMPRESS),
    (b"\xfd7zXZ", "compressed by xz", DECOMPRESS),
    (b"BZh", "compressed by bzip2", DECOMPRESS),
    (b"\xff\xfe", "text in UTF-16", "save it as UTF-8"),
    (b"\xfe\xff\0", "text in UTF-16", "save it as UTF-8"),
];

/// The error for a file that starts with `head`, if that tells what it is.
pub(super) fn recognise(head: &[u8]) -> Option<Error> {
    let text = without_preamble(head);
    if matches!(text, [b'<', b'!' | b'?' | b'a'..=b'z' | b'A'..=b'Z', ..]) {
        let error = error!(Format, "it is an HTML or XML page");
        Some(error.with_hint("a download may have saved an error page; check its address"))
    } else {
        let (_, what, remedy) = KNOWN.iter().find(|(signature, ..)| text.starts_with(signature))?;
        Some(error!(Format, "it is {what}").with_hint(*remedy))
    }
}

#[cfg(not(feature = "pytorch"))]
pub(super) fn pickle(path: &Path) -> Error {
    error!(
        Format,
        "it is a Python pickle, as `torch.save` writes, and situ was built without its feature `pytorch`"
    )
    .with_hint(format!("run `cargo add situ --features pytorch`, or {}", conversion(path)))
}

/// How to turn a pickle into safetensors.
pub(super) fn conversion(path: &Path) -> String {
    // These are the names that `transformers` looks for.
    let converted = if path.ends_with("pytorch_model.bin") { &path.with_file_name("model") } else { path };
    let [from, to] =
        [path, &converted.with_extension("safetensors")].map(|path| path.to_string_lossy().into_owned());
    // Nested names are joined by dots. The clone parts tied weights, which `save_file` refuses.
    format!(
        "convert it in Python: import torch, safetensors.torch; \
         inside = lambda x: x.items() if isinstance(x, dict) else enumerate(x) if isinstance(x, (list, tuple)) else (); \
         flat = lambda x, name: {{name or \"tensor\": torch.as_tensor(x).detach().contiguous().clone()}} \
         if isinstance(x, (torch.Tensor, int, float)) \
         else {{n: t for k, v in inside(x) for n, t in flat(v, f\"{{name}}.{{k}}\" if name else str(k)).items()}}; \
         state = torch.load({from:?}, map_location=\"cpu\", weights_only=True); \
         safetensors.torch.save_file(flat(state, \"\"), {to:?})"
    )
}
