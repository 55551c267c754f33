//! Containers of layers, and the names that they, the derive and a load give to parameters.

use std::collections::BTreeMap;

use situ::ErrorKind::{Format, InvalidArgument, Shape};
use situ::StateDict;
use situ::prelude::*;

use crate::checks::{all_values, assert_fails};
use crate::convolutions_and_norms::check;
use crate::support::on_every_device;

on_every_device!(
    a_tuple_matches_pytorchs_sequential,
    lists_run_in_order_after_a_layer_that_changes_the_type,
    a_map_is_named_by_its_keys_and_keeps_its_ties_when_it_moves,
    a_load_renames_and_drops,
);

fn a_tuple_matches_pytorchs_sequential<D: Device>() -> Result<()> {
    let model = (
        nn::Conv1d::<Cpu>::new(2, 3, 2)?,
        nn::Silu::<Cpu>::new(),
        nn::Flatten::<Cpu>::new(),
        nn::Linear::<Cpu>::new(6, 4)?,
        nn::Gelu::<Cpu>::new(),
        nn::Linear::<Cpu>::new(4, 4)?,
        nn::Relu::<Cpu>::new(),
    );
    check("sequential", model.to::<D>()?)
}

/// `factor · x + 1`.
fn affine<D: Device>(factor: f32) -> Result<nn::Linear<D>> {
    nn::Linear::from_parts(Param::new(Tensor::full([1, 1], factor)?), Some(Param::new(Tensor::ones([1])?)))
}

fn lists_run_in_order_after_a_layer_that_changes_the_type<D: Device>() -> Result<()> {
    let mut table = nn::Embedding::<D>::new(2, 1)?;
    table.weight.set(Tensor::<D>::from_slice(&[0.0, 1.0], [2, 1]))?;
    let none: Vec<nn::Linear<D>> = Vec::new();
    let model =
        (table, [affine(2.0)?, affine(3.0)?], none, vec![affine(5.0)?, affine(7.0)?], nn::Relu::new());
    let ids = Tensor::<D, i64>::from_slice(&[1, 0], [2])?;
    assert_eq!(model.forward(&ids)?.to_vec()?, [358.0, 148.0]);

    let misfit = (affine::<D>(1.0)?, vec![nn::Linear::new(2, 1)?]);
    assert_fails(misfit.forward(&Tensor::ones([1])?), Shape, "[.., 2]");
    Ok(())
}

#[derive(Module)]
struct Encoder<D: Device> {
    #[module(rename = "self")]
    attention: nn::Linear<D>,
    #[module(rename = "output.LayerNorm", unsaved)]
    norm: nn::RmsNorm<D>,
    #[module(flatten)]
    heads: BTreeMap<String, Param<D>>,
}

impl<D: Device> Encoder<D> {
    /// Each head is tied to the weight, or else is a parameter of its own.
    fn new(heads: &[(&str, bool)]) -> Result<Self> {
        let attention = affine::<D>(2.0)?;
        let head = |&(key, is_tied): &(&str, bool)| {
            (
                key.to_owned(),
                if is_tied { attention.weight.tie() } else { Param::new(attention.weight.detach()) },
            )
        };
        Ok(Self { heads: heads.iter().map(head).collect(), norm: nn::RmsNorm::new(1)?, attention })
    }
}

fn a_map_is_named_by_its_keys_and_keeps_its_ties_when_it_moves<D: Device>() -> Result<()> {
    let mut model = Encoder::<Cpu>::new(&[("z", false), ("tied", true), ("a", false)])?.to::<D>()?;
    let names: Vec<_> = model.parameters().iter().map(|param| param.name().to_owned()).collect();
    assert_eq!(names, ["self.weight", "self.bias", "output.LayerNorm.weight", "a", "z"]);
    assert_eq!(model.state_dict().names(), ["self.weight", "self.bias", "a", "z"]);

    model.set_trainable_if(|name| ["self.weight", "z"].contains(&name));
    let loss = (&model.heads["tied"] + &model.heads["a"] + &model.heads["z"])?.sum_all()?;
    optim::Sgd::new(0.5).step(&mut model, &loss.backward()?)?;
    assert_eq!(all_values(&model.state_dict())?, [1.5, 1.0, 2.0, 1.5]);
    Ok(())
}

#[test]
fn two_tensors_of_one_name_are_neither_saved_nor_loaded() -> Result<()> {
    let folder = tempfile::tempdir()?;
    let (path, mut model) = (folder.path().join("model"), Encoder::<Cpu>::new(&[("self.weight", false)])?);
    assert_fails(model.save(&path), InvalidArgument, "both called `self.weight`");
    Encoder::<Cpu>::new(&[("self.weight", true)])?.save(&path)?;
    assert_fails(model.load(&path), InvalidArgument, "both called `self.weight`");
    Ok(())
}

fn a_load_renames_and_drops<D: Device>() -> Result<()> {
    let folder = tempfile::tempdir()?;
    let mut state = StateDict::<Cpu>::new();
    for (name, value) in [("bert.gamma", 3.0), ("bert.beta", 4.0), ("pooler.weight", 5.0)] {
        state.insert(name, Tensor::<Cpu, f64>::full([1], value)?);
    }
    state.save(folder.path().join("model.safetensors"))?;

    let (path, mut norm) = (folder.path(), situ::without_init(|| nn::LayerNorm::<D>::new(1))?);
    let same = |_: &str| Some("bias".to_owned());
    assert_fails(norm.load_with(path, same), InvalidArgument, "`bert.beta` and `bert.gamma`");
    assert_fails(norm.load_with(path, |_| None), Format, "lacks `weight`, `bias`");
    assert_eq!(all_values(&norm.state_dict())?, [1.0, 0.0]);
    norm.load_with(path, |name| {
        Some(name.strip_prefix("bert.")?.replace("gamma", "weight").replace("beta", "bias"))
    })?;
    assert_eq!(all_values(&norm.state_dict())?, [3.0, 4.0]);
    Ok(())
}

#[test]
fn a_state_dict_renames_one_tensor_or_all_under_a_path() -> Result<()> {
    let mut state = StateDict::<Cpu>::new();
    for (name, value) in [("b.x", 1.0), ("bb.x", 2.0), ("b.b.x", 3.0), ("c", 4.0)] {
        state.insert(name, Tensor::<Cpu>::scalar(value)?);
    }
    assert_fails(state.rename("b", "bb"), InvalidArgument, "`b.x` to `bb.x`");
    assert_fails(state.rename("x", "y"), Format, "no tensor `x`");
    state.rename("c", "a")?;
    state.rename("b", "b.b")?;
    assert_eq!(state.names(), ["b.b.x", "bb.x", "b.b.b.x", "a"]);
    state.rename("", "model")?;
    state.rename("model.b.", "")?;
    assert_eq!(state.names(), ["b.x", "model.bb.x", "b.b.x", "model.a"]);
    assert_eq!(all_values(&state)?, [1.0, 2.0, 3.0, 4.0]);
    Ok(())
}
