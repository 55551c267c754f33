//! A fast path that gives wrong results is noticed at its first use, and the plain path takes over.

use std::path::Path;

use situ::prelude::*;
use situ::{Graph, bf16};
use stand_in_control::StandIn;

use crate::fixtures::{Gpu, assert_mentions, stand_in};
use crate::support::process::{Child, is_child};

/// Small whole numbers, of which halves lose nothing.
fn numbers<D: Device>(shape: &[usize], period: usize) -> Result<Tensor<D>> {
    Tensor::from_vec(
        (0..shape.iter().product()).map(|i: usize| (i * i % period) as f32 / 4.0 - 0.5).collect(),
        shape,
    )
}

fn attention<D: Device>() -> Result<Tensor<D>> {
    let (queries, keys) = (numbers::<D>(&[9, 32], 5)?, numbers::<D>(&[20, 32], 7)?);
    situ::mixed_precision::<bf16, _>(|| queries.attention(&keys, &keys))
}

fn linear<D: Device>() -> Result<Tensor<D>> {
    let [weight, bias] = [&[16, 8][..], &[16]].map(|shape| numbers::<D>(shape, 7).map(Param::new));
    nn::Linear::from_parts(weight?, Some(bias?))?.forward(numbers::<D>(&[4, 8], 5)?)
}

fn convolution<D: Device>() -> Result<Tensor<D>> {
    numbers::<D>(&[1, 8, 4, 4], 5)?.conv2d(numbers::<D>(&[8, 8, 3, 3], 7)?)
}

fn graph<D: Device>() -> Result<Tensor<D>> {
    let (mut graph, x) = (Graph::<D>::new(), numbers::<D>(&[8], 5)?);
    _ = graph.run(|| &x * 2.0)?;
    graph.run(|| &x * 3.0)
}

fn verdicts(folder: &Path) -> Result<Vec<String>> {
    let names = folder.read_dir()?.map(|entry| Ok(entry?.file_name().to_string_lossy().into_owned()));
    names.filter(|name| !matches!(name, Ok(name) if !name.ends_with(".verdict"))).collect()
}

/// `path` is its name for the stand-in, and `name` for users.
fn assert_guarded(
    path: &str,
    name: &str,
    on_gpu: fn() -> Result<Tensor<Gpu>>,
    on_cpu: fn() -> Result<Tensor<Cpu>>,
) -> Result<()> {
    if is_child() {
        let error = (on_gpu()?.cpu()? - on_cpu()?)?.abs()?.max_all()?.item()?;
        assert!(error < 0.01, "the result is off by {error}");
        eprintln!("{}", situ::diagnose());
        return Ok(());
    }
    if stand_in().is_none() {
        return Ok(());
    }
    let folder = tempfile::tempdir()?;
    let child = || Child::new().env("SITU_CACHE_DIR", folder.path());
    let (warning, off) =
        (format!("runs without {name}"), format!("{name}: off, because its self-check gave a wrong result"));
    assert_mentions(child().env("STAND_IN_CORRUPT", path).run(), &[&warning, &off]);
    // The verdict is remembered, until it is deleted.
    assert_mentions(child().run(), &[&warning, &off]);
    verdicts(folder.path())?.iter().try_for_each(|file| std::fs::remove_file(folder.path().join(file)))?;
    let sound = child().run();
    assert!(sound.contains(&format!("{name}: on")) && !sound.contains(&warning), "{sound}");
    assert!(matches!(&verdicts(folder.path())?[..], [file] if file.starts_with("passed")));
    let switched_off = child().env("STAND_IN_CORRUPT", path).env("SITU_NO_FAST_PATHS", "1").run();
    assert_mentions(switched_off, &[&format!("{name}: off, because SITU_NO_FAST_PATHS is set")]);
    Ok(())
}

#[test]
fn wrong_tensor_cores_turn_fused_attention_off() -> Result<()> {
    assert_guarded("mma", "attention on tensor cores", attention, attention)
}

#[test]
fn a_lost_bias_turns_cublaslt_off() -> Result<()> {
    assert_guarded("cublaslt", "the bias by cuBLASLt", linear, linear)
}

#[test]
fn a_flipped_filter_turns_cudnn_off() -> Result<()> {
    assert_guarded("cudnn", "convolution by cuDNN", convolution, convolution)
}

#[test]
fn a_lost_patch_turns_graphs_off() -> Result<()> {
    assert_guarded("graphs", "graphs", graph, graph)
}

#[test]
fn a_dry_run_counts_the_fast_paths_and_leaves_no_verdict() -> Result<()> {
    if is_child() {
        let stand_in = StandIn::find().unwrap();
        // The graph is two launches, and the linear layer none.
        for (work, expected) in [(linear::<Gpu> as fn() -> _, [0, 1]), (graph::<Gpu>, [2, 0])] {
            _ = work()?;
            let (result, counted) = stand_in.count(work);
            assert_eq!(result.map(|_| [counted.launches, counted.gemms])?, expected);
        }
        _ = convolution::<Gpu>()?;
        assert_eq!(stand_in.count(convolution::<Gpu>).1.gemms, 0);
    } else if stand_in().is_some() {
        let folder = tempfile::tempdir()?;
        Child::new().env("SITU_CACHE_DIR", folder.path()).env("STAND_IN_DRY_RUN", "true").run();
        assert_eq!(verdicts(folder.path())?, [""; 0]);
    }
    Ok(())
}

#[test]
fn an_older_card_takes_the_plain_path_of_attention() -> Result<()> {
    if is_child() {
        assert!((attention::<Gpu>()?.cpu()? - attention::<Cpu>()?)?.abs()?.max_all()?.item()? < 0.01);
        assert_mentions(situ::diagnose(), &["attention on tensor cores: off", "8.0"]);
    } else if stand_in().is_some() {
        Child::new().env("STAND_IN_CAPABILITY", "7.5").run();
    }
    Ok(())
}
