//! The runtime's modules use only their own layer and those below it, as the table in `docs/architecture.md` says.

use std::collections::HashMap;
use std::fs::read_to_string;
use std::path::{Path, PathBuf};

use crate::in_repository;

fn is_in_name(character: char) -> bool {
    character.is_alphanumeric() || character == '_'
}

/// The row of each module in the table of layers, counted from the top.
fn depths(page: &str) -> HashMap<&str, usize> {
    let table = page.lines().skip_while(|line| !line.starts_with("| Layer |"));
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

/// The names that `source` takes from the root of the crate, outside comments.
fn names_from_root(source: &str) -> Vec<String> {
    let code: String = source.lines().filter(|line| !line.trim_start().starts_with("//")).collect();
    let paths = code.split("crate::").skip(1).flat_map(|rest| match rest.strip_prefix('{') {
        Some(group) => group.split(['}', ';']).take(1).flat_map(|names| names.split(',')).collect(),
        None => vec![rest],
    });
    let first_name =
        |path: &str| path.trim_start().chars().take_while(|&c| is_in_name(c)).collect::<String>();
    paths.map(first_name).filter(|name| !name.is_empty()).collect()
}

fn rust_files(path: &Path) -> Vec<PathBuf> {
    match path.read_dir() {
        Ok(entries) => entries.flat_map(|entry| rust_files(&entry.unwrap().path())).collect(),
        Err(_) if path.extension().is_some_and(|extension| extension == "rs") => vec![path.to_owned()],
        Err(_) => Vec::new(),
    }
}

#[test]
fn no_module_uses_a_layer_above_its_own() {
    let root = in_repository("tensor-runtime/src");
    let page = read_to_string(in_repository("docs/architecture.md")).unwrap();
    let lib = read_to_string(root.join("lib.rs")).unwrap();
    let (depths, homes) = (depths(&page), homes(&lib));
    let depth = |module: &str| {
        *depths.get(module).unwrap_or_else(|| panic!("`{module}` is in no layer of the table"))
    };

    let mut upward = Vec::new();
    for file in rust_files(&root).iter().filter(|file| !file.ends_with("lib.rs")) {
        let path = file.strip_prefix(&root).unwrap();
        let module = path.iter().next().unwrap().to_str().unwrap().trim_end_matches(".rs");
        for name in names_from_root(&read_to_string(file).unwrap()) {
            let home = homes.get(name.as_str()).copied().unwrap_or(&name);
            if depth(home) < depth(module) {
                upward.push(format!("{} uses `{name}`, of `{home}`", path.display()));
            }
        }
    }
    assert!(upward.is_empty(), "{upward:#?}");
}

#[test]
fn names_are_found_in_paths_and_groups_but_not_in_comments() {
    let source = "/// [`crate::nn`]\nuse crate::raw::{Arg, Raw};\nuse crate::{\n  Cpu,\n  io::Archive,\n};\n$crate::Param";
    assert_eq!(names_from_root(source), ["raw", "Cpu", "io", "Param"]);
}
