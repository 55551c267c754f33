//! Modules name only their own layer and those below it, as the tables in `docs/architecture.md` say.

use std::collections::HashMap;
use std::fs::read_to_string;
use std::path::{Path, PathBuf};

use crate::in_repository;

fn is_in_name(character: char) -> bool {
    character.is_alphanumeric() || character == '_'
}

/// The row of each module in the first table of layers after `heading`, counted from the top.
fn depths<'a>(page: &'a str, heading: &str) -> HashMap<&'a str, usize> {
    let table =
        page.lines().skip_while(|&line| line != heading).skip_while(|line| !line.starts_with("| Layer |"));
    let cells = table.map_while(|row| row.split('|').nth(2)).enumerate();
    cells
        .flat_map(|(depth, cell)| cell.split('`').skip(1).step_by(2).map(move |name| (name, depth)))
        .collect()
}

/// The module of each name that `lib.rs` re-exports.
fn homes(lib: &str) -> HashMap<&str, &str> {
    let exports =
        lib.split("pub use self::").skip(1).filter_map(|rest| rest.split_once(';')?.0.split_once("::"));
    exports
        .flat_map(|(module, names)| names.split(|c| !is_in_name(c)).map(move |name| (name, module)))
        .collect()
}

/// What `source`, the text of `module`, names through `crate` or imports through `super`, outside comments, as paths from the root.
fn paths(source: &str, module: &[&str]) -> Vec<String> {
    let code = source.lines().filter(|line| !line.trim_start().starts_with("//"));
    // Unit tests come last, and their `super` is the file itself.
    let code: String = code.take_while(|&line| line != "#[cfg(test)]").collect();
    let leading = |text: &str| text.chars().take_while(|&c| is_in_name(c) || c == ':').collect::<String>();
    let starts = code.match_indices("crate::").map(|(start, _)| start);
    // Only that of an import is sure not to lie in a module of its own, as sealed traits do.
    let starts = starts.chain(code.match_indices("use super::").map(|(start, _)| start + "use ".len()));
    let mut found = Vec::new();
    for start in starts {
        let stem = leading(&code[start..]);
        let group = code[start + stem.len()..].strip_prefix('{').and_then(|rest| rest.split('}').next());
        for member in group.unwrap_or_default().split(',').map(str::trim) {
            let (written, mut path) = (format!("{stem}{}", leading(member)), module.to_vec());
            for segment in written.split("::") {
                match segment {
                    "crate" => path.clear(),
                    "super" => _ = path.pop(),
                    _ => path.push(segment),
                }
            }
            found.extend((group.is_none() || !member.is_empty()).then(|| path.join("::")));
        }
    }
    found
}

fn rust_files(path: &Path) -> Vec<PathBuf> {
    match path.read_dir() {
        Ok(entries) => entries.flat_map(|entry| rust_files(&entry.unwrap().path())).collect(),
        Err(_) if path.extension().is_some_and(|extension| extension == "rs") => vec![path.to_owned()],
        Err(_) => Vec::new(),
    }
}

fn assert_layered(folder: &str, heading: &str) {
    let root = in_repository(folder);
    let page = read_to_string(in_repository("docs/architecture.md")).unwrap();
    let lib = read_to_string(root.join("lib.rs")).unwrap();
    let (depths, homes) = (depths(&page, heading), homes(&lib));
    // That of the innermost module around `path` which the table has.
    let depth = |path: &str| {
        let mut outwards = std::iter::successors(Some(path), |path| Some(path.rsplit_once("::")?.0));
        let listed = |module| depths.get(module).or_else(|| depths.get(homes.get(module)?));
        *outwards.find_map(listed).unwrap_or_else(|| panic!("`{path}` is in no layer of the table"))
    };

    let mut upward = Vec::new();
    for file in rust_files(&root).iter().filter(|file| !file.ends_with("lib.rs")) {
        let relative = file.strip_prefix(&root).unwrap().with_extension("");
        let module: Vec<_> =
            relative.iter().map(|part| part.to_str().unwrap()).filter(|&part| part != "mod").collect();
        for path in paths(&read_to_string(file).unwrap(), &module) {
            if depth(&path) < depth(&module.join("::")) {
                upward.push(format!("{} names `{path}`", relative.display()));
            }
        }
    }
    assert!(upward.is_empty(), "{upward:#?}");
}

#[test]
fn no_module_of_the_runtime_names_a_layer_above_its_own() {
    assert_layered("tensor-runtime/src", "## The runtime");
}

#[test]
fn no_module_of_the_kernels_names_a_layer_above_its_own() {
    assert_layered("kernels/src", "## The kernels");
}

#[test]
fn paths_are_found_in_groups_and_through_super_but_not_in_comments() {
    let source = "/// [`crate::nn`]\nuse crate::raw::{Arg, Raw};\nuse crate::{\n  Cpu,\n  io::Archive,\n};\n$crate::Param; use super::super::view::f;";
    let expected = ["raw::Arg", "raw::Raw", "Cpu", "io::Archive", "Param", "ops::view::f"];
    assert_eq!(paths(source, &["ops", "attention", "blocks"]), expected);
}
