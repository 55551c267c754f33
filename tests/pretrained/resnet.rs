//! The `resnet` example, beside `transformers` and Pillow.

#[path = "../../examples/resnet/config.rs"]
mod config;
#[path = "../../examples/resnet/finetune.rs"]
mod finetune;
#[path = "../../examples/resnet/folder.rs"]
mod folder;
#[path = "../../examples/resnet/model.rs"]
mod model;
#[path = "../../examples/resnet/picture.rs"]
mod picture;
#[path = "../../examples/resnet/preprocessor.rs"]
mod preprocessor;
#[path = "../../examples/resnet/resize.rs"]
mod resize;

use std::fs;
use std::num::NonZeroUsize;
use std::path::Path;

use image::{Rgb, RgbImage};
use situ::data::Dataset;
use situ::io::Archive;
use situ::prelude::*;
use situ::s;

use self::finetune::{Training, finetune};
use self::folder::Folder;
use self::model::ResNet;
use self::preprocessor::{PREPROCESSOR, Preprocessor};
use crate::fixtures::{assert_close, assert_refused, copy_all, edited, expected, files, tiny};
use crate::support::on_every_device;

on_every_device!(logits_match_for_both_kinds_of_layer, training_and_the_saved_folder_follow_transformers);

const TRAINING: Training = Training { epochs: 4, batch: NonZeroUsize::new(6).unwrap(), learning_rate: 1e-3 };
/// The most by which one of 255 levels changes a normalised value.
const LEVEL: f32 = 1.0 / 255.0 / 0.2;

fn load<D: Device>(folder: impl AsRef<Path>) -> Result<ResNet<D>> {
    ResNet::load(&files(&folder)?)
}

fn preprocessor() -> Result<Preprocessor> {
    Preprocessor::read(&tiny("resnet").join(PREPROCESSOR))
}

fn folder(path: impl AsRef<Path>) -> Result<Folder> {
    Folder::read(path.as_ref(), preprocessor()?, false)
}

fn centre(path: impl AsRef<Path>) -> Result<Tensor<Cpu>> {
    preprocessor()?.centre(&picture::read(path.as_ref())?)
}

fn logits<D: Device>(model: &ResNet<D>) -> Result<Tensor<D>> {
    model.forward(&expected("resnet", "images")?.to()?)
}

fn logits_match_for_both_kinds_of_layer<D: Device>() -> Result<()> {
    for name in ["resnet", "resnet-bottleneck"] {
        assert_close(&logits(&load::<D>(tiny(name))?)?, &expected("resnet", name)?, 1e-4)?;
    }
    Ok(())
}

#[test]
fn pictures_of_each_format_and_shape_become_the_pixels_of_transformers() -> Result<()> {
    let (images, labels) = folder(tiny("pictures"))?.batch(&[0, 1, 2, 3, 4, 5])?;
    assert_eq!(labels.to_vec()?, [0, 0, 0, 1, 1, 1]);
    assert_close(&images, &expected("resnet", "images")?, 1e-5)?;
    assert_close(&centre(tiny("grey-16-bit.png"))?, &expected("resnet", "images")?.slice(s![0])?, 1e-5)
}

#[test]
fn a_photo_is_turned_upright_whatever_its_extension() -> Result<()> {
    let scratch = tempfile::tempdir()?;
    fs::copy(tiny("turned.jpg"), scratch.path().join("turned.png"))?;
    // JPEG leaves the rounding to the decoder.
    let upright = expected("resnet", "turned")?.squeeze(0)?;
    assert_close(&centre(scratch.path().join("turned.png"))?, &upright, 4.0 * LEVEL)
}

#[test]
fn a_picture_may_be_a_single_pixel_or_a_thin_line() -> Result<()> {
    let white =
        Tensor::from_slice(&[0.5 / 0.2, 0.6 / 0.25, 0.7 / 0.3], [3, 1, 1])?.broadcast_to([3, 16, 16])?;
    for (width, height) in [(1, 1), (5000, 1), (1, 5000)] {
        let image = RgbImage::from_pixel(width, height, Rgb([255; 3]));
        assert_close(&preprocessor()?.centre(&image)?, &white, 1e-5)?;
        assert_close(&preprocessor()?.augmented(&image)?, &white, 1e-5)?;
    }
    Ok(())
}

#[test]
fn augmentation_crops_and_mirrors_but_never_turns_upside_down() -> Result<()> {
    let ramps = RgbImage::from_fn(32, 32, |x, y| Rgb([8 * x as u8, 8 * y as u8, 0]));
    let (mut across, mut down) = (Vec::new(), Vec::new());
    situ::manual_seed(0);
    for _ in 0..20 {
        let view = preprocessor()?.augmented(&ramps)?;
        let rise = (view.slice(s![.., -1, -1])? - view.slice(s![.., 0, 0])?)?.to_vec()?;
        across.push(rise[0] * 0.2);
        down.push(rise[1] * 0.25);
    }
    assert!(across.iter().any(|&rise| rise > 0.5) && across.iter().any(|&rise| rise < -0.5), "{across:?}");
    assert!(down.iter().all(|&rise| rise > 0.5), "{down:?}");
    assert!(down.iter().any(|&rise| rise < 0.7) && down.iter().any(|&rise| rise > 0.8), "{down:?}");
    Ok(())
}

fn training_and_the_saved_folder_follow_transformers<D: Device>() -> Result<()> {
    let (mut model, mut losses, output) = (load::<D>(tiny("resnet"))?, Vec::new(), tempfile::tempdir()?);
    finetune(&mut model, folder(tiny("pictures"))?, TRAINING, 0, |step| {
        assert_eq!(step.epoch, losses.len());
        losses.extend(step.epoch_loss);
        Ok(())
    })?;
    assert_close(&Tensor::<Cpu>::from_vec(losses, [4])?, &expected("resnet", "losses")?, 1e-4)?;
    assert_close(&logits(&model)?, &expected("resnet", "tuned")?, 1e-3)?;
    model.save_to(output.path())?;
    assert_eq!(Archive::open(&output)?.names(), Archive::open(tiny("resnet"))?.names());
    assert_close(&logits(&load::<D>(&output)?)?, &expected("resnet", "tuned")?, 1e-3)
}

#[test]
fn new_classes_get_a_new_last_layer_and_other_files_are_skipped() -> Result<()> {
    let (root, output) = (tempfile::tempdir()?, tempfile::tempdir()?);
    copy_all(&tiny("pictures"), root.path())?;
    copy_all(&tiny("pictures/ant"), &root.path().join("wasp"))?;
    for name in ["wasp/notes.txt", "wasp/._wide.png"] {
        fs::write(root.path().join(name), "no picture")?;
    }
    let (mut model, folder) = (load::<Cpu>(tiny("resnet"))?, folder(&root)?);
    assert_eq!((folder.len(), &folder.skipped[..]), (9, &[root.path().join("wasp/notes.txt")][..]));
    finetune(&mut model, folder, Training { epochs: 1, ..TRAINING }, 0, |_| Ok(()))?;
    model.save_to(output.path())?;
    let saved = load::<Cpu>(&output)?;
    assert!(saved.config.id2label.values().eq(["ant", "bee", "wasp"]));
    assert_eq!(logits(&saved)?.shape(), [6, 3]);
    Ok(())
}

#[test]
fn a_bad_picture_or_folder_is_refused_by_name() -> Result<()> {
    let root = tempfile::tempdir()?;
    copy_all(&tiny("pictures"), root.path())?;
    let (path, whole) = (root.path().join("bee/bad.png"), fs::read(tiny("pictures/ant/wide.png"))?);
    assert_refused(centre(&path), "bad.png");
    for contents in [&b""[..], b"<html>404</html>", &whole[..whole.len() / 2]] {
        fs::write(&path, contents)?;
        assert_refused(centre(&path), "bad.png");
    }
    let mut model = load::<Cpu>(tiny("resnet"))?;
    assert_refused(finetune(&mut model, folder(&root)?, TRAINING, 0, |_| Ok(())), "bad.png");

    assert_refused(folder(root.path().join("ant")), "at least two classes");
    fs::create_dir(root.path().join("empty"))?;
    assert_refused(folder(&root), "empty: it has no JPEG");
    Ok(())
}

#[test]
fn other_architectures_and_preprocessors_are_refused() -> Result<()> {
    for (old, new, cause) in [
        ("\"relu\"", "\"gelu\"", "`hidden_act` is \"gelu\""),
        ("\"basic\"", "\"wide\"", "unknown variant `wide`"),
        ("\"depths\": [", "\"depths\": [1,", "one of `depths`"),
        ("\"1\": \"bee\"", "\"2\": \"bee\"", "without a gap"),
    ] {
        assert_refused(load::<Cpu>(edited("resnet", "config.json", old, new)?), cause);
    }
    for (old, new, cause) in [
        ("\"resample\": 3", "\"resample\": 2", "`resample` is 2"),
        ("\"shortest_edge\": 16", "\"shortest_edge\": 384", "below 384"),
        ("shortest_edge", "height", "`size` must be"),
        ("0.875", "0", "`crop_pct`"),
    ] {
        let folder = edited("resnet", PREPROCESSOR, old, new)?;
        assert_refused(Preprocessor::read(&folder.path().join(PREPROCESSOR)), cause);
    }
    Ok(())
}
