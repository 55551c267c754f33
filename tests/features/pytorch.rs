//! The files of `torch.save`, which `make_pickles.py` wrote.

use std::fs;
use std::path::{Path, PathBuf};

use situ::io::Archive;
use situ::prelude::*;
use situ::{ErrorKind, StateDict};

fn fixture(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/features/fixtures").join(name)
}

const COUNTING: [f32; 6] = [0.0, 1.0, 2.0, 3.0, 4.0, 5.0];

#[track_caller]
fn assert_refused(path: &Path, cause: &str) {
    let error = StateDict::<Cpu>::load(path).expect_err("it should have been refused");
    let (text, path) = (error.to_string(), path.display().to_string());
    assert_eq!((error.kind(), error.location().file()), (ErrorKind::Format, file!()), "{text}");
    assert!(text.strip_prefix(&path).is_some_and(|rest| rest.contains(cause)), "`{cause}` is not in: {text}");
}

#[test]
fn a_model_loads_from_inside_a_checkpoint_of_either_format() -> Result<()> {
    for path in ["checkpoint.pt", "legacy.pt"].map(fixture) {
        let archive = Archive::open(&path)?;
        assert_eq!(archive.names()[..2], ["history.0.loss", "model.0.weight"]);
        assert_eq!(archive.names().len(), 8);

        let table = nn::Embedding::<Auto>::new(3, 2)?;
        let head = nn::Linear::from_parts(table.weight.tie(), None)?;
        let mut model = (table, nn::BatchNorm1d::<Auto>::new(2)?, head);
        model.load_with(&path, |name| name.strip_prefix("model.").map(str::to_owned))?;
        assert_eq!(model.2.weight.to_vec()?, COUNTING);
    }
    Ok(())
}

#[test]
fn every_element_type_and_view_is_read() -> Result<()> {
    let archive = Archive::open(fixture("tensors.pt"))?;
    let numbers: Vec<_> =
        archive.names().into_iter().filter(|name| name.contains(char::is_numeric)).collect();
    assert_eq!(numbers.len(), 10);
    for name in numbers {
        assert_eq!(archive.get::<f32>(&name)?.to_vec()?, COUNTING, "{name}");
    }
    assert_eq!(archive.get::<bool>("flags")?.to_vec()?, [false, true, true]);
    for (name, shape, values) in [
        ("empty", &[0, 2][..], &[][..]),
        ("scalar", &[], &[5.0]),
        ("transposed", &[2, 3], &[1.0, 5.0, 9.0, 2.0, 6.0, 10.0]),
        ("expanded", &[2, 2], &[8.0, 9.0, 8.0, 9.0]),
    ] {
        let tensor = archive.get::<f64>(name)?;
        assert_eq!((tensor.shape(), &tensor.to_vec()?[..]), (shape, values), "{name}");
    }
    assert_eq!(archive.get::<i64>("float32").unwrap_err().kind(), ErrorKind::Format);
    Ok(())
}

#[test]
fn a_folder_of_pickled_shards_loads() -> Result<()> {
    let mut layer = nn::Linear::<Cpu>::new(3, 2)?;
    layer.load(fixture("hub"))?;
    assert_eq!(layer.weight.to_vec()?, COUNTING);
    assert_eq!(layer.state_dict().get::<f32>("bias")?.to_vec()?, [0.0, 1.0]);
    Ok(())
}

#[test]
fn what_cannot_be_read_whole_is_refused_with_its_cause() {
    for (name, cause) in [
        ("code.pt", "holds code, which situ never runs: `__builtin__.print`"),
        ("legacy-code.pt", "holds code, which situ never runs: `__builtin__.print`"),
        ("sparse.pt", "sparse"),
        ("namesakes.pt", "one name"),
        ("lone.pt", "save_file("),
        ("../../files/fixtures/protocol-5.pkl", "did not write"),
    ] {
        assert_refused(&fixture(name), cause);
    }
}

#[test]
fn a_file_that_is_cut_off_anywhere_is_refused() -> Result<()> {
    let folder = tempfile::tempdir()?;
    for name in ["checkpoint.pt", "legacy.pt"] {
        let bytes = fs::read(fixture(name))?;
        for len in (1..bytes.len()).rev().step_by(13) {
            let path = folder.path().join(format!("{len}-{name}"));
            fs::write(&path, &bytes[..len])?;
            assert_refused(&path, "cut off");
        }
    }
    Ok(())
}
