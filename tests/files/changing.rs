//! A file that changes while it is open gives values that it has had, or an error.

use std::fs::{self, File};
use std::io::{Seek, Write};

use situ::ErrorKind::{Format, IndexOutOfRange};
use situ::io::{Archive, read_npy};
use situ::prelude::*;

use crate::{Scratch, assert_refused, fixture, npy, safetensors};

#[test]
fn an_archive_that_shrinks_is_an_error_and_what_was_read_stays() -> Result<()> {
    let scratch = Scratch::new()?;
    for (file, name) in [("shard-1.safetensors", "weight"), ("mixed.npz", "counts"), ("types.npz", "<f4")] {
        let path = scratch.file(file, fs::read(fixture(file))?)?;
        let archive = Archive::open(&path)?;
        let before = archive.get::<f32>(name)?;
        fs::write(&path, "")?;
        assert_refused(archive.get::<f32>(name), Format, &path, &["cut off"]);
        assert_eq!(before.to_vec()?, [0.0, 1.0, 2.0, 3.0, 4.0, 5.0]);
    }
    Ok(())
}

/// Flags and ids are the values that the library later trusts.
#[test]
fn flags_and_ids_are_checked_as_they_were_read() -> Result<()> {
    let header = r#"{"flag":{"dtype":"BOOL","shape":[1],"data_offsets":[0,1]},
                     "id":{"dtype":"U8","shape":[1],"data_offsets":[1,2]}}"#;
    let scratch = Scratch::new()?;
    let path = scratch.file("changing", safetensors(header, &[1, 0]))?;
    let (archive, table) = (Archive::open(&path)?, Tensor::<Cpu>::ones([1])?);
    let early = archive.get::<u8>("id")?;
    fs::write(&path, safetensors(header, &[200, 200]))?;

    assert_eq!(table.index_select(0, &early)?.item()?, 1.0);
    assert_eq!(table.index_select(0, archive.get::<u8>("id")).unwrap_err().kind(), IndexOutOfRange);
    assert_eq!(archive.get::<bool>("flag")?.cast::<u8>()?.item()?, 1);
    Ok(())
}

#[test]
fn a_file_that_is_rewritten_during_the_read_gives_its_bytes_or_an_error() -> Result<()> {
    const LENS: [usize; 2] = [1000, 200_000];
    let versions = LENS.map(|len| {
        npy(&format!("{{'descr': '|u1', 'fortran_order': False, 'shape': ({len:6},), }}"), &vec![7; len])
    });
    let scratch = Scratch::new()?;
    let path = scratch.file("changing", &versions[0])?;
    let rewrite = || -> Result<()> {
        let mut file = File::options().write(true).open(&path)?;
        for version in versions.iter().cycle().take(2000) {
            file.rewind()?;
            file.write_all(version)?;
            file.set_len(version.len() as u64)?;
        }
        Ok(())
    };
    std::thread::scope(|scope| {
        let writer = scope.spawn(rewrite);
        while !writer.is_finished() {
            match read_npy::<u8>(&path) {
                // A read that races with a shrinking file may see the zeros that clear its last page.
                Ok(bytes) => assert!(bytes.eq(7)?.or(bytes.eq(0))?.min_all()?.item()?),
                error => _ = assert_refused(error, Format, &path, &[]),
            }
        }
        writer.join().unwrap()
    })
}
