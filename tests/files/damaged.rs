//! A file that is not what it should be gives an error that names it and the cause.

use std::fs;
use std::io::Write;
use std::path::Path;

use flate2::Compression;
use flate2::write::GzEncoder;
use situ::ErrorKind::{Format, Io};
use situ::io::{Archive, read_idx, read_npy};
use situ::prelude::*;
use situ::{ErrorKind, StateDict};

use crate::{Scratch, assert_refused, fixture, npy, safetensors};

#[track_caller]
fn assert_every_reader_refuses(path: &Path, kind: ErrorKind, words: &[&str]) {
    assert_refused(Archive::open(path), kind, path, words);
    assert_refused(StateDict::<Cpu>::load(path), kind, path, words);
    assert_refused(read_npy::<f32>(path), kind, path, words);
    assert_refused(read_idx::<f32>(path), kind, path, words);
}

fn gzipped(bytes: &[u8]) -> Result<Vec<u8>> {
    let mut encoder = GzEncoder::new(Vec::new(), Compression::fast());
    encoder.write_all(bytes)?;
    Ok(encoder.finish()?)
}

fn npy_of_shape(shape: &str) -> Vec<u8> {
    npy(&format!("{{'descr': '<f4', 'fortran_order': False, 'shape': ({shape}), }}"), &[0; 8])
}

#[test]
fn what_failed_downloads_leave_is_named() -> Result<()> {
    let scratch = Scratch::new()?;
    for (contents, cause) in [
        ("", "empty"),
        ("version https://git-lfs.github.com/spec/v1\noid sha256:4d7a\nsize 548105171\n", "git lfs pull"),
        ("\u{feff}\r\n<!DOCTYPE html>\r\n<html><body>404</body></html>", "HTML"),
        ("<html>\n<head><title>502 Bad Gateway</title></head>", "HTML"),
        ("<!-- proxy --><body>Sign in</body>", "HTML"),
        ("<Error><Code>AccessDenied</Code></Error>", "XML"),
        ("Entry not found", "Entry not found"),
        ("Access to model a/b is restricted. You must have access to it.", "You must have access"),
        ("\u{feff}version https://git-lfs.github.com/spec/v1\r\noid sha256:4d7a\r\n", "git lfs pull"),
        ("/annex/objects/SHA256E-s548105171--4d7a.safetensors\n", "git annex get"),
        (&"\0".repeat(4096), "unfinished download"),
    ] {
        assert_every_reader_refuses(&scratch.file("model.safetensors", contents)?, Format, &[cause]);
    }
    let path = scratch.file("model.safetensors", r#"{"error":"Invalid credentials"}"#)?;
    assert_refused(Archive::open(&path), Format, &path, &["Invalid credentials"]);
    Ok(())
}

#[test]
fn the_formats_of_other_programs_are_named() -> Result<()> {
    let scratch = Scratch::new()?;
    for (contents, cause) in [
        (&b"GGUF\x03\0\0\0\x94\0\0\0"[..], "GGUF"),
        (b"\x89HDF\r\n\x1a\n\0\0\0\0", "HDF5"),
        (b"\x28\xb5\x2f\xfd\x04\x58\x09\0\0\x78", "zstd"),
        (b"\xfd7zXZ\0\0\x04\xe6\xd6", "xz"),
        (b"BZh91AY&SY", "bzip2"),
        (b"\xff\xfe{\0\"\0w\0e\0", "UTF-16"),
    ] {
        assert_every_reader_refuses(&scratch.file("model", contents)?, Format, &[cause]);
    }
    Ok(())
}

#[test]
fn a_missing_file_and_a_folder_are_io_errors() -> Result<()> {
    let scratch = Scratch::new()?;
    assert_every_reader_refuses(&scratch.path("absent"), Io, &[]);
    assert_every_reader_refuses(scratch.0.path(), Io, &["folder"]);

    let error = Archive::open(scratch.path("absent")).unwrap_err();
    let source = std::error::Error::source(&error).and_then(|source| source.downcast_ref::<std::io::Error>());
    assert_eq!(source.map(std::io::Error::kind), Some(std::io::ErrorKind::NotFound));
    Ok(())
}

#[test]
#[cfg(not(feature = "optional"))]
fn a_pickle_is_refused_with_the_feature_that_reads_it_and_the_line_that_converts_it() -> Result<()> {
    for path in ["zipped.pt", "legacy.pt", "protocol-0.pkl", "protocol-1.pkl", "protocol-5.pkl"].map(fixture)
    {
        assert_refused(
            Archive::open(&path),
            Format,
            &path,
            &["pickle", "feature `pytorch`", "torch.load(", "save_file("],
        );
    }
    let scratch = Scratch::new()?;
    let path = scratch.file("pytorch_model.bin", fs::read(fixture("zipped.pt"))?)?;
    assert_refused(
        Archive::open(&path),
        Format,
        &path,
        &[&format!("{:?})", scratch.path("model.safetensors"))],
    );
    Ok(())
}

#[test]
fn the_wrong_reader_points_to_the_right_one() {
    let [array, archive, digits] = ["version-1.npy", "mixed.npz", "bytes.idx.gz"].map(fixture);
    assert_refused(Archive::open(&array), Format, &array, &["read_npy"]);
    assert_refused(read_npy::<f32>(&archive), Format, &archive, &["Archive::open"]);
    assert_refused(read_npy::<f32>(&digits), Format, &digits, &["read_idx"]);
}

#[test]
fn a_file_that_is_cut_off_anywhere_says_so() -> Result<()> {
    type Reader = fn(&Path) -> Result<()>;
    let archive: Reader = |path| Archive::open(path).map(drop);
    let array: Reader = |path| read_npy::<f32>(path).map(drop);
    let digits: Reader = |path| read_idx::<f32>(path).map(drop);
    let scratch = Scratch::new()?;
    for (name, read) in [
        ("shard-1.safetensors", archive),
        ("shards.index.json", archive),
        ("mixed.npz", archive),
        ("zip64.npz", archive),
        ("nested.npz", archive),
        ("version-1.npy", array),
        ("gzipped.npy.gz", array),
        ("bytes.idx", digits),
        ("bytes.idx.gz", digits),
    ] {
        let whole = fs::read(fixture(name))?;
        let whole = whole.strip_suffix(b"\n").unwrap_or(&whole);
        for len in 1..whole.len() {
            let path = scratch.file(name, &whole[..len])?;
            assert_refused(read(&path), Format, &path, &["cut off"]);
        }
    }
    Ok(())
}

/// The files are sparse, and reading one through would take hours.
#[cfg(unix)]
#[test]
fn a_large_file_that_is_cut_off_is_refused_unread() -> Result<()> {
    const LEN: u64 = 1 << 40;
    let scratch = Scratch::new()?;
    let large = |start: &[u8]| -> Result<_> {
        let path = scratch.file("large", start)?;
        fs::File::options().write(true).open(&path)?.set_len(LEN)?;
        Ok(path)
    };
    let header = format!(r#"{{"x":{{"dtype":"U8","shape":[{LEN}],"data_offsets":[0,{LEN}]}}}}"#);
    for start in [&safetensors(&header, &[]), &fs::read(fixture("mixed.npz"))?[..200]] {
        let path = large(start)?;
        assert_refused(Archive::open(&path), Format, &path, &["cut off"]);
    }
    let path = large(&npy_of_shape(&format!("{LEN},")))?;
    assert_refused(read_npy::<f32>(&path), Format, &path, &["cut off"]);
    let path = large(br#"{"weight_map": {"#)?;
    assert_refused(Archive::open(&path), Format, &path, &["the limit is 100000000"]);
    Ok(())
}

#[test]
fn a_safetensors_header_that_lies_is_caught() -> Result<()> {
    let scratch = Scratch::new()?;
    let tensor =
        |shape: &str, span: &str| format!(r#"{{"dtype":"F32","shape":[{shape}],"data_offsets":[{span}]}}"#);
    let one = |shape: &str, span: &str| safetensors(&format!(r#"{{"x":{}}}"#, tensor(shape, span)), &[0; 8]);
    let overlapping = format!(r#"{{"x":{0},"y":{0}}}"#, tensor("2", "0,8"));
    for (bytes, cause) in [
        ([&u64::MAX.to_le_bytes()[..], b"{}"].concat(), "the limit is 100000000"),
        ([&99_999_999_u64.to_le_bytes()[..], b"{}"].concat(), "there are only 2"),
        (one("1000000000000000", "0,4000000000000000"), "there are only 8"),
        (one("25000000", "0,100000000"), "there are only 8"),
        (one("1000000000000000", "0,8"), "there are only 8"),
        (one("4294967296,4294967296", "0,8"), "too large"),
        (one("1", "0,4"), "but there are 8"),
        (one("1", "4,8"), "starts at byte 4"),
        (one("2", "8,0"), "`data_offsets`"),
        (one("-2", "0,8"), "`shape`"),
        (one(&format!("{}2", "1,".repeat(64)), "0,8"), "65 axes"),
        (safetensors(&overlapping, &[0; 8]), "`y` starts at byte 0"),
        (safetensors(&format!(r#"{{"x":{}"#, "[".repeat(50_000)), &[]), "no JSON"),
        (one(&format!("{}{}", "[".repeat(50_000), "]".repeat(50_000)), "0,8"), "`shape`"),
    ] {
        let path = scratch.file("liar", bytes)?;
        assert_refused(Archive::open(&path), Format, &path, &[cause]);
    }
    Ok(())
}

#[test]
fn an_npy_or_idx_header_that_lies_is_caught() -> Result<()> {
    let scratch = Scratch::new()?;
    for (bytes, cause) in [
        (npy_of_shape("1000000000000000,"), "there are only 8"),
        (npy_of_shape("25000000,"), "there are only 8"),
        (npy_of_shape(&format!("{}2", "1,".repeat(64))), "65 axes, and the limit is 64"),
        (npy_of_shape("4294967296, 4294967296"), "too large"),
        (npy_of_shape("1,"), "there are more"),
        (npy_of_shape("-2,"), "damaged"),
        (b"\x93NUMPY\x02\x00\xff\xff\xff\xff{".to_vec(), "the limit is 1048576"),
        (b"\x93NUMPY\x04\x00\x00\x00\x00\x00".to_vec(), "version 4.0"),
        (gzipped(&npy_of_shape("4294967297,"))?, "the limit for compressed data is 17179869184"),
        (gzipped(&npy_of_shape("4294967296,"))?, "there are only 8"),
        (gzipped(&[npy_of_shape("2,"), vec![0; 1 << 20]].concat())?, "there are more"),
    ] {
        let path = scratch.file("liar", bytes)?;
        assert_refused(read_npy::<f32>(&path), Format, &path, &[cause]);
    }
    let path = scratch.file("liar", b"\0\0\x08\x02\x7f\xff\xff\xff\x00\xff\xff\xffabc")?;
    assert_refused(read_idx::<u8>(&path), Format, &path, &["there are only 3"]);
    Ok(())
}

#[test]
fn a_zip_directory_that_lies_is_caught() -> Result<()> {
    let path = fixture("lying.npz");
    let archive = Archive::open(&path)?;
    for name in ["stored", "deflated"] {
        assert_refused(archive.get::<f32>(name), Format, &path, &[name, "cut off or damaged"]);
    }
    Ok(())
}

#[test]
fn a_changed_bit_fails_the_checksum() -> Result<()> {
    let scratch = Scratch::new()?;
    let mut bytes = fs::read(fixture("mixed.npz"))?;
    let five = bytes.windows(4).position(|word| word == 5_f32.to_le_bytes()).expect("`counts` ends with 5");
    bytes[five] ^= 1;
    let path = scratch.file("flipped.npz", bytes)?;
    assert_refused(Archive::open(&path)?.get::<f32>("counts"), Format, &path, &["checksum"]);

    let mut bytes = fs::read(fixture("bytes.idx.gz"))?;
    let checksum = bytes.len() - 8;
    bytes[checksum] ^= 1;
    let path = scratch.file("flipped.gz", bytes)?;
    assert_refused(read_idx::<u8>(&path), Format, &path, &["checksum"]);
    Ok(())
}

#[test]
fn a_bad_index_names_the_shard_at_fault() -> Result<()> {
    let scratch = Scratch::new()?;
    fs::copy(fixture("shard-1.safetensors"), scratch.path("sound"))?;
    fs::copy(fixture("legacy.pt"), scratch.path("pickled"))?;
    for (shard, kind, cause) in [
        ("absent", Io, "absent"),
        ("sound", Format, "`bias` in sound"),
        ("pickled", Format, if cfg!(feature = "optional") { "`bias` in pickled" } else { "torch.load(" }),
        ("index.json", Format, "not safetensors"),
        ("../sound", Format, "no file in the index's folder"),
    ] {
        let path = scratch.file("index.json", format!(r#"{{"weight_map": {{"bias": "{shard}"}}}}"#))?;
        assert_refused(Archive::open(&path), kind, &path, &[cause]);
    }
    Ok(())
}
