//! Sound files give the values that their writers meant.

use std::fs;

use situ::io::{Archive, read_idx, read_npy, write_npy};
use situ::prelude::*;
use situ::{ErrorKind, bf16, f16};

use crate::support::on_every_device;
use crate::{Scratch, assert_refused, fixture, npy, safetensors};

on_every_device!(written_npy_is_what_numpy_writes);

#[track_caller]
fn assert_counts(tensor: &Tensor<Cpu>, shape: &[usize], what: &str) {
    let counts: Vec<_> = (0..shape.iter().product()).map(|count: usize| count as f32).collect();
    assert_eq!((tensor.shape(), tensor.as_slice()), (shape, Some(&counts[..])), "{what}");
}

#[test]
fn npy_loads_in_every_version_byte_order_and_memory_order() -> Result<()> {
    for name in ["version-1", "version-2", "version-3", "fortran", "big-endian", "fortran-big-endian"] {
        assert_counts(&read_npy(fixture(&format!("{name}.npy")))?, &[2, 3, 4], name);
    }
    assert_counts(&read_npy(fixture("appended.npy"))?, &[2, 3, 4], "the first of two");
    assert_counts(&read_npy(fixture("gzipped.npy.gz"))?, &[2, 3, 4], "gzipped");
    Ok(())
}

#[test]
fn npy_may_be_a_scalar_or_empty() -> Result<()> {
    let scalar = read_npy::<f32>(fixture("scalar.npy"))?;
    assert_eq!((scalar.rank(), scalar.item()?), (0, 2.5));
    assert_eq!(read_npy::<u8>(fixture("empty.npy"))?.shape(), [0]);
    Ok(())
}

#[test]
fn npy_headers_of_other_writers_load() -> Result<()> {
    let scratch = Scratch::new()?;
    for header in [
        "{'descr': '|u1', 'fortran_order': False, 'shape': (1L, 2L), }",
        r#"{"shape":(1,2,),"fortran_order":False,"descr":"u1"}"#,
    ] {
        assert_counts(&read_npy(scratch.file("a.npy", npy(header, &[0, 1]))?)?, &[1, 2], header);
    }
    Ok(())
}

fn written_npy_is_what_numpy_writes<D: Device>() -> Result<()> {
    let scratch = Scratch::new()?;
    let path = scratch.path("written.npy");
    let assert_written = |name| -> Result<()> {
        assert_eq!(fs::read(&path)?, fs::read(fixture(name))?, "{name}");
        Ok(())
    };

    let counts = Tensor::<D>::arange(24)?.reshape([2, 3, 4])?;
    write_npy(&path, &counts.transpose(0, 2)?.contiguous()?.transpose(0, 2)?)?;
    assert_written("version-1.npy")?;
    write_npy(&path, &counts.cast::<bf16>()?)?;
    assert_written("version-1.npy")?;
    write_npy(&path, &Tensor::<D>::scalar(2.5)?)?;
    assert_written("scalar.npy")?;
    write_npy(&path, &Tensor::<D, i64>::zeros([0])?)?;
    assert_written("empty.npy")?;
    write_npy(&path, &Tensor::<D, bool>::from_slice(&[true, false, true], [3])?)?;
    assert_written("flags.npy")
}

#[test]
fn every_type_of_numpy_loads_from_a_compressed_npz() -> Result<()> {
    let archive = Archive::open(fixture("types.npz"))?;
    assert_eq!(archive.names().len(), 22);
    for name in archive.names() {
        assert_counts(&archive.get(&name)?, &[2, 3], &name);
    }
    assert_eq!(archive.get::<u8>(">u8")?.to_vec()?, [0, 1, 2, 3, 4, 5]);
    assert!(Archive::open(fixture("none.npz"))?.names().is_empty());
    Ok(())
}

#[test]
fn integers_convert_to_any_type_that_holds_their_values() -> Result<()> {
    let path = fixture("mixed.npz");
    let archive = Archive::open(&path)?;
    assert_eq!(archive.get::<i64>("signed")?.to_vec()?, [-128, 127]);
    assert_eq!(archive.get::<bf16>("signed")?.to_vec()?, [-128.0, 127.0].map(bf16::from_f32));
    assert_eq!(archive.get::<u32>("odd")?.item()?, (1 << 24) + 1);
    assert_eq!(archive.get::<f64>("odd")?.item()?, 16_777_217.0);
    assert_eq!(archive.get::<f32>("even")?.item()?, 2_f32.powi(40));

    assert_refused(
        archive.get::<u8>("signed"),
        ErrorKind::Format,
        &path,
        &["`signed`", "`i8`", "`u8`", "-128"],
    );
    assert_refused(archive.get::<f32>("odd"), ErrorKind::Format, &path, &["`i64`", "`f32`", "16777217"]);
    assert_refused(archive.get::<i32>("even"), ErrorKind::Format, &path, &["`i64`", "`i32`"]);
    assert_refused(archive.get::<f16>("even"), ErrorKind::Format, &path, &["`i64`", "`f16`"]);
    assert_refused(archive.get::<f64>("largest"), ErrorKind::Format, &path, &["9223372036854775807"]);
    assert_refused(archive.get::<i64>("huge"), ErrorKind::Format, &path, &["`u64`", "9223372036854775808"]);
    Ok(())
}

#[test]
fn an_array_that_does_not_convert_fails_only_its_own_get() -> Result<()> {
    let path = fixture("mixed.npz");
    let archive = Archive::open(&path)?;
    for (name, word) in [
        ("complex", "<c16"),
        ("words", "strings"),
        ("objects", "pickled"),
        ("records", "holds records"),
        ("times", "times"),
        ("void", "bfloat16"),
        ("long", "astype"),
        ("loose_flags", "`bool`"),
    ] {
        assert_refused(archive.get::<f32>(name), ErrorKind::Format, &path, &[name, word, "`f32`"]);
    }
    assert_refused(archive.get::<i64>("counts"), ErrorKind::Format, &path, &["`f32`", "`i64`"]);
    assert_refused(archive.get::<f32>("absent"), ErrorKind::Format, &path, &["`absent`", "`counts`"]);
    assert_counts(&archive.get("counts")?, &[2, 3], "counts");
    Ok(())
}

#[test]
fn any_byte_but_zero_is_true() -> Result<()> {
    let flags = Archive::open(fixture("mixed.npz"))?.get::<bool>("loose_flags")?;
    assert_eq!(flags.to_vec()?, [false, true, true]);
    Ok(())
}

#[test]
fn every_type_of_safetensors_loads() -> Result<()> {
    let path = fixture("types.safetensors");
    let archive = Archive::open(&path)?;
    assert_eq!((archive.names().len(), archive.metadata("format")), (16, Some("pt")));
    for name in archive.names().iter().filter(|&name| name != "bool" && name != "complex64") {
        assert_counts(&archive.get(name)?, &[2, 3], name);
    }
    assert_eq!(archive.get::<bool>("bool")?.to_vec()?, [false, true].repeat(3));
    assert_refused(archive.get::<f32>("complex64"), ErrorKind::Format, &path, &["`C64`", "`f32`"]);
    Ok(())
}

#[test]
fn every_small_float_means_what_it_does_in_pytorch() -> Result<()> {
    let archive = Archive::open(fixture("small-floats.safetensors"))?;
    let bits = |name: &str| -> Result<Vec<_>> {
        let values = archive.get::<f32>(name)?.to_vec()?;
        Ok(values.into_iter().map(|value| (!value.is_nan()).then_some(value.to_bits())).collect())
    };
    let names = archive.names();
    let formats: Vec<_> = names.iter().filter_map(|name| name.strip_suffix(".expected")).collect();
    assert_eq!(formats.len(), 6);
    for name in formats {
        assert_eq!(bits(name)?, bits(&format!("{name}.expected"))?, "{name}");
    }
    Ok(())
}

#[test]
fn archives_take_any_name_and_any_shape() -> Result<()> {
    for file in ["streamed.npz", "zip64.npz", "unusual.safetensors"] {
        let archive = Archive::open(fixture(file))?;
        let expected: [(_, &[_]); 5] = [
            ("a/b.npy", &[2, 3]),
            ("deep", &[1; 64]),
            ("empty", &[3, 0]),
            ("scalar", &[]),
            ("\u{e9}\u{1f600} \"\t", &[2]),
        ];
        assert_eq!(archive.names(), expected.map(|(name, _)| name), "{file}");
        for (name, shape) in expected {
            assert_counts(&archive.get(name)?, shape, name);
        }
    }
    assert!(Archive::open(fixture("none.safetensors"))?.names().is_empty());
    Ok(())
}

#[test]
fn safetensors_need_not_be_aligned() -> Result<()> {
    let header = r#"{"flag":{"dtype":"BOOL","shape":[],"data_offsets":[0,1]},
                     "x":{"dtype":"F32","shape":[1],"data_offsets":[1,5]}}"#;
    let (scratch, data) = (Scratch::new()?, [&[1][..], &1.5_f32.to_le_bytes()].concat());
    // Some of these lengths start like a pickle, a page of HTML, JSON or gzip.
    for len in [0x0200, 0x0201, 0x0280, 0x023c, 0x027b, 0x8b1f] {
        let archive = Archive::open(scratch.file("odd", safetensors(&format!("{header:len$}"), &data))?)?;
        assert_eq!((archive.get::<bool>("flag")?.item()?, archive.get::<f32>("x")?.item()?), (true, 1.5));
    }
    Ok(())
}

#[test]
fn shards_read_as_one_archive() -> Result<()> {
    let archive = Archive::open(fixture("shards.index.json"))?;
    assert_eq!(archive.names(), ["bias", "weight"]);
    assert_counts(&archive.get("bias")?, &[2], "bias");

    let mut layer = nn::Linear::<Cpu>::new(3, 2)?;
    layer.load(fixture("shards.index.json"))?;
    assert_counts(&layer.weight.detach(), &[2, 3], "weight");
    Ok(())
}

#[test]
fn an_index_may_have_a_byte_order_mark_and_windows_line_ends() -> Result<()> {
    let scratch = Scratch::new()?;
    for shard in ["shard-1.safetensors", "shard-2.safetensors"] {
        fs::copy(fixture(shard), scratch.path(shard))?;
    }
    let text = fs::read_to_string(fixture("shards.index.json"))?.replace('\n', "\r\n");
    let archive = Archive::open(scratch.file("index.json", format!("\u{feff}{text}"))?)?;
    assert_counts(&archive.get("weight")?, &[2, 3], "weight");
    Ok(())
}

/// The cache of the Hugging Face Hub keeps files under their hashes, and links their names to them.
#[cfg(unix)]
#[test]
fn shards_load_as_the_hub_writes_and_caches_them() -> Result<()> {
    let scratch = Scratch::new()?;
    fs::create_dir(scratch.path("snapshot"))?;
    for (number, file) in fs::read_dir(fixture("hub"))?.enumerate() {
        let (file, blob) = (file?, format!("blob-{number}"));
        fs::copy(file.path(), scratch.path(&blob))?;
        std::os::unix::fs::symlink(format!("../{blob}"), scratch.path("snapshot").join(file.file_name()))?;
    }
    // The library stores a tied weight under one of its names.
    let first = nn::Linear::<Cpu>::new(3, 2)?;
    let second = nn::Linear::from_parts(first.weight.tie(), None)?;
    let mut model = [first, second];
    model.load(scratch.path("snapshot/model.safetensors.index.json"))?;
    assert_counts(&model[1].weight.detach(), &[2, 3], "the tied weight");
    assert_counts(&model[0].bias.as_ref().expect("it has one").detach(), &[2], "the bias");
    Ok(())
}

#[test]
fn idx_loads_gzipped_or_not() -> Result<()> {
    for name in ["bytes.idx", "bytes.idx.gz", "floats.idx"] {
        assert_counts(&read_idx(fixture(name))?, &[2, 3, 4], name);
    }
    assert_eq!(read_idx::<u8>(fixture("bytes.idx.gz"))?.to_vec()?, Vec::from_iter(0..24));
    Ok(())
}

#[test]
fn threads_share_an_archive() -> Result<()> {
    let archive = Archive::open(fixture("types.safetensors"))?;
    std::thread::scope(|scope| {
        let archive = &archive;
        let read = move |name| {
            (0..200).try_for_each(|_| archive.get(name).map(|x| assert_counts(&x, &[2, 3], name)))
        };
        let threads = ["float32", "int64", "uint8", "float16"].map(|name| scope.spawn(move || read(name)));
        threads.into_iter().try_for_each(|thread| thread.join().expect("the values are right"))
    })
}

#[test]
fn a_hub_folder_stands_for_its_weights() -> Result<()> {
    let index = Archive::open(fixture("hub/model.safetensors.index.json"))?;
    assert_eq!(Archive::open(fixture("hub"))?.names(), index.names());

    let scratch = Scratch::new()?;
    std::fs::copy(fixture("zipped.pt"), scratch.path("pytorch_model.bin"))?;
    nn::Linear::<Cpu>::new(1, 1)?.save(scratch.path("model.safetensors"))?;
    assert_eq!(Archive::open(scratch.path(""))?.names(), ["bias", "weight"]);

    // A damaged file is not passed over for the next.
    let path = scratch.file("model.safetensors", "")?;
    assert_refused(Archive::open(scratch.path("")), situ::ErrorKind::Format, &path, &["empty"]);
    Ok(())
}
