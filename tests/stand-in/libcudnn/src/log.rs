//! `STAND_IN_CUDNN_LOG`: a line of JSON for each distinct graph that is run, for `tests/plan-cudnn`.

use std::collections::BTreeSet;
use std::fs::File;
use std::io::Write;
use std::path::PathBuf;
use std::sync::{LazyLock, Mutex, PoisonError};

use stand_in_library::Result;

use crate::descriptor::{Attribute, Descriptor, Values};
use crate::engines::Engine;
use crate::names::{Element, INTERNAL_ERROR};

pub fn record(engine: Engine, graph: &Descriptor) -> Result {
    static PATH: LazyLock<Option<PathBuf>> =
        LazyLock::new(|| std::env::var_os("STAND_IN_CUDNN_LOG").map(PathBuf::from));
    static LOGGED: Mutex<BTreeSet<String>> = Mutex::new(BTreeSet::new());

    let Some(path) = &*PATH else { return Ok(()) };
    let line = format!("{{\"tensor_cores\":{},\"graph\":{}}}\n", engine == Engine::TensorCore, json(graph));
    if LOGGED.lock().unwrap_or_else(PoisonError::into_inner).insert(line.clone()) {
        // One write for the whole line, since other processes may be appending too.
        (File::options()
            .create(true)
            .append(true)
            .open(path)
            .and_then(|mut file| file.write_all(line.as_bytes())))
        .map_err(|error| INTERNAL_ERROR.because(format!("cannot write {}: {error}", path.display())))?;
    }
    Ok(())
}

/// Handles are left out, because they mean nothing in another process.
fn json(descriptor: &Descriptor) -> String {
    let attributes = descriptor.attributes.iter().filter(|attribute| attribute.element != Element::Handle);
    let attributes = attributes.map(|&Attribute { name, element, ref values }| {
        let values: Vec<_> = match values {
            Values::Integers(values) => values.iter().map(i64::to_string).collect(),
            Values::Reals(values) => values.iter().map(f64::to_string).collect(),
            Values::Descriptors(children) => children.iter().map(|child| json(child)).collect(),
        };
        format!("{{\"name\":{name},\"type\":{},\"values\":[{}]}}", element as u32, values.join(","))
    });
    format!(
        "{{\"kind\":{},\"attributes\":[{}]}}",
        descriptor.kind as u32,
        Vec::from_iter(attributes).join(",")
    )
}
