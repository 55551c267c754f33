//! The public interface changes only together with `public-api.txt`, where a reviewer sees it.

use std::collections::{BTreeSet, HashSet};
use std::path::Path;
use std::process::Command;
use std::{env, fs};

use public_api::PublicItem;

use crate::in_repository;

const UPDATE: &str = "UPDATE_API=1 cargo test --test interface -- --ignored";
const LISTING: &str = "tensor-runtime/public-api.txt";
/// The commit of the last release.
const RELEASE: &str = "36a956a";

/// These follow from private fields, and situ does not promise them. It does promise `Send` and `Sync`.
const ACCIDENTAL_TRAITS: [&str; 5] = ["Freeze", "Unpin", "UnsafeUnpin", "UnwindSafe", "RefUnwindSafe"];

/// One line for each public item.
fn public_items() -> Vec<String> {
    let status = Command::new(env!("CARGO"))
        .args(["rustdoc", "--quiet", "--locked", "--package=situ", "--all-features", "--"])
        .args(["-Zunstable-options", "--output-format=json"])
        .env("RUSTDOC", in_repository("tests/interface/rustdoc"))
        .current_dir(in_repository(""))
        .status();
    assert!(status.unwrap().success(), "rustdoc failed");
    let json = Path::new(env!("CARGO_TARGET_TMPDIR")).with_file_name("doc/situ.json");
    let api = public_api::Builder::from_rustdoc_json(json).omit_blanket_impls(true).build().unwrap();
    let is_accidental =
        |item: &str| ACCIDENTAL_TRAITS.iter().any(|name| item.contains(&format!("::{name} for ")));
    // The methods of a trait are listed with the trait, and not again for each type.
    let is_trait_impl = |item: &str| item.starts_with("impl") && item.contains(" for ");
    let trait_impls: HashSet<_> =
        api.items().filter(|item| is_trait_impl(&item.to_string())).map(PublicItem::id).collect();
    let repeats_a_trait = |item: &PublicItem| {
        item.parent_id().is_some_and(|parent| trait_impls.contains(&parent))
            && item.to_string().starts_with("pub fn")
    };
    // An item is listed under each of its paths, but its impls read the same under all.
    let mut seen = HashSet::new();
    let lines = api.items().filter(|item| !repeats_a_trait(item)).map(ToString::to_string);
    lines.filter(|line| !is_accidental(line) && seen.insert(line.clone())).collect()
}

#[test]
#[ignore = "rustdoc's JSON differs between compilers, so .ci/run runs this with its own"]
fn the_public_interface_is_the_listed_one() {
    let (path, items) = (in_repository(LISTING), public_items());
    if env::var_os("UPDATE_API").is_some() {
        fs::write(&path, items.join("\n") + "\n").unwrap();
    }
    let listing = fs::read_to_string(&path).unwrap();
    let (old, new): (BTreeSet<_>, BTreeSet<_>) =
        (listing.lines().collect(), items.iter().map(String::as_str).collect());
    let removed = old.difference(&new).map(|item| format!("- {item}\n"));
    let changes: String = removed.chain(new.difference(&old).map(|item| format!("+ {item}\n"))).collect();
    assert!(
        changes.is_empty(),
        "The public interface has changed:\n{changes}A line with `-` may break users. If this is meant, run\n    {UPDATE}"
    );
}

#[test]
#[ignore = "it needs the repository's history, which .ci/run has"]
fn no_line_of_the_released_listing_is_gone() {
    let mut git = Command::new("git");
    let released =
        git.args(["show", &format!("{RELEASE}:{LISTING}")]).current_dir(in_repository("")).output().unwrap();
    assert!(released.status.success(), "{}", String::from_utf8_lossy(&released.stderr));
    let (released, listing) =
        (String::from_utf8(released.stdout).unwrap(), fs::read_to_string(in_repository(LISTING)).unwrap());
    let current: HashSet<_> = listing.lines().collect();
    let gone: Vec<_> = released.lines().filter(|line| !current.contains(line)).collect();
    assert!(gone.is_empty(), "Programs may depend on these, which were released:\n{}", gone.join("\n"));
}
