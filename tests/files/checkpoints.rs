//! Saving and loading models, optimizers and state dicts.

use std::fs;

use situ::io::Archive;
use situ::prelude::*;
use situ::{ErrorKind, StateDict, bf16, f16, record_transfers};

use crate::support::on_every_device;
use crate::{Scratch, assert_refused, fixture, safetensors};

on_every_device!(
    equal_values_give_the_kept_file_of_version_1,
    the_kept_file_of_version_1_loads_bit_for_bit,
    a_view_comes_back_as_it_looked,
    a_failed_load_changes_nothing,
    tied_weights_stay_tied,
    a_resumed_run_equals_an_unbroken_one,
    optimizer_state_from_the_cpu_is_matched_by_name,
    the_kept_states_of_two_models_in_turn_resume_or_are_refused,
);

const ODD_NAME: &str = "a \"quoted\"\\naïve\nname";
/// Negative zero, the least subnormal, infinity, and a NaN with a payload.
const ODD_BITS: [u32; 4] = [0x8000_0000, 1, 0x7f80_0000, 0x7fc0_1234];

/// What `version-1.safetensors` holds.
fn sample<D: Device>() -> Result<StateDict<D>> {
    let mut state = StateDict::new();
    state.insert("f32", Tensor::from_slice(&ODD_BITS.map(f32::from_bits), [2, 2])?);
    state.insert("f64", Tensor::<D, f64>::scalar(0.1)?);
    state.insert("f16", Tensor::from_slice(&[f16::MAX], [1])?);
    state.insert("bf16", Tensor::from_slice(&[bf16::MIN], [1])?);
    state.insert("i64", Tensor::from_slice(&[i64::MIN, i64::MAX], [2])?);
    state.insert("i32", Tensor::from_slice(&[-7_i32], [1])?);
    state.insert("u32", Tensor::from_slice(&[u32::MAX], [1])?);
    state.insert("u8", Tensor::from_slice(&[1_u8, 2, 255], [3])?);
    state.insert("bool", Tensor::from_slice(&[true, false], [2])?);
    state.insert(ODD_NAME, Tensor::<D>::zeros([0, 3])?);
    Ok(state)
}

fn bits<D: Device>(tensor: &Tensor<D>) -> Result<Vec<u32>> {
    Ok(tensor.to_vec()?.into_iter().map(f32::to_bits).collect())
}

fn equal_values_give_the_kept_file_of_version_1<D: Device>() -> Result<()> {
    let (scratch, mut state) = (Scratch::new()?, sample::<D>()?);
    // The order of insertion must not matter.
    let first = state.get::<f32>("f32")?;
    state.remove("f32");
    state.insert("f32", first);
    state.save(scratch.path("saved"))?;
    assert_eq!(fs::read(scratch.path("saved"))?, fs::read(fixture("version-1.safetensors"))?);
    Ok(())
}

fn the_kept_file_of_version_1_loads_bit_for_bit<D: Device>() -> Result<()> {
    let state = StateDict::<D>::load(fixture("version-1.safetensors"))?;
    assert_eq!(state.len(), 10);
    assert_eq!(bits(&state.get("f32")?)?, ODD_BITS);
    assert_eq!(state.get::<f64>("f64")?.item()?, 0.1);
    assert_eq!(state.get::<f16>("f16")?.item()?, f16::MAX);
    assert_eq!(state.get::<bf16>("bf16")?.item()?, bf16::MIN);
    assert_eq!(state.get::<i64>("i64")?.to_vec()?, [i64::MIN, i64::MAX]);
    assert_eq!(state.get::<i32>("i32")?.item()?, -7);
    assert_eq!(state.get::<u32>("u32")?.item()?, u32::MAX);
    assert_eq!(state.get::<u8>("u8")?.to_vec()?, [1, 2, 255]);
    assert_eq!(state.get::<bool>("bool")?.to_vec()?, [true, false]);
    assert_eq!(state.get::<f32>(ODD_NAME)?.shape(), [0, 3]);
    Ok(())
}

#[test]
fn a_later_version_is_refused() -> Result<()> {
    let scratch = Scratch::new()?;
    let path = scratch.file("later", safetensors(r#"{"__metadata__":{"situ_format_version":"2"}}"#, &[]))?;
    assert_refused(StateDict::<Cpu>::load(&path), ErrorKind::Format, &path, &["version 2", "version 1"]);
    Ok(())
}

fn a_view_comes_back_as_it_looked<D: Device>() -> Result<()> {
    let (scratch, mut state) = (Scratch::new()?, StateDict::<D>::new());
    let counts = Tensor::<D>::arange(6)?.reshape([2, 3])?;
    state.insert("transposed", counts.transpose(0, 1)?);
    state.insert("stretched", counts.narrow(1, 1, 1)?.broadcast_to([2, 2])?);
    state.save(scratch.path("views"))?;

    let archive = Archive::open(scratch.path("views"))?;
    let transposed = archive.get::<f32>("transposed")?;
    assert_eq!((transposed.dims()?, transposed.to_vec()?), ([3, 2], vec![0.0, 3.0, 1.0, 4.0, 2.0, 5.0]));
    assert_eq!(archive.get::<f32>("stretched")?.to_vec()?, [1.0, 1.0, 4.0, 4.0]);
    Ok(())
}

#[derive(Module)]
struct Pair<D: Device> {
    first: Param<D>,
    second: Param<D>,
}

impl<D: Device> Pair<D> {
    fn new() -> Result<Self> {
        let param = |values: [f32; 2]| Tensor::from_slice(&values, [2]).map(Param::new);
        Ok(Self { first: param([1.0, 2.0])?, second: param([-3.0, 0.5])? })
    }

    fn tied(value: f32) -> Result<Self> {
        let first = Param::new(Tensor::scalar(value)?);
        Ok(Self { second: first.tie(), first })
    }

    fn values(&self) -> Result<Vec<f32>> {
        Ok([self.first.to_vec()?, self.second.to_vec()?].concat())
    }
}

/// The same names, in the other order.
#[derive(Module)]
struct Swapped<D: Device> {
    second: Param<D>,
    first: Param<D>,
}

/// The same names, for integers.
#[derive(Module)]
struct Counts<D: Device> {
    first: Tensor<D, i64>,
    second: Tensor<D, i64>,
}

fn loss<D: Device>(first: &Tensor<D>, second: &Tensor<D>) -> Result<Tensor<D>> {
    (first * first * second)?.sum_all()
}

fn train<D: Device>(model: &mut Pair<D>, optimizer: &mut dyn Optimizer<D>, steps: usize) -> Result<()> {
    (0..steps).try_for_each(|_| {
        let gradients = loss(&model.first, &model.second)?.backward()?;
        optimizer.step(model, &gradients)
    })
}

fn a_failed_load_changes_nothing<D: Device>() -> Result<()> {
    let (scratch, mut model, mut state) = (Scratch::new()?, Pair::<D>::new()?, StateDict::<Cpu>::new());
    let (path, before) = (scratch.path("misfit"), model.values()?);
    state.insert("first", Tensor::<Cpu>::zeros([2])?);
    state.save(&path)?;
    assert_refused(model.load(&path), ErrorKind::Format, &path, &["lacks `second`"]);

    state.insert("second", Tensor::<Cpu>::zeros([3, 1])?);
    state.save(&path)?;
    assert_refused(model.load(&path), ErrorKind::Shape, &path, &["`second`", "[2]", "[3, 1]"]);

    state.insert("second", Tensor::<Cpu>::full([2], 0.5)?);
    state.save(&path)?;
    let mut counts = Counts::<D> { first: Tensor::ones([2])?, second: Tensor::ones([2])? };
    assert_refused(counts.load(&path), ErrorKind::Format, &path, &["`second`", "`i64`", "`f32`"]);
    assert_eq!((model.values()?, counts.first.to_vec()?), (before, vec![1, 1]));

    let mut optimizer = optim::AdamW::<D>::new(0.25);
    assert_refused(optimizer.load(&path), ErrorKind::Format, &path, &["learning_rate"]);
    assert_eq!(optimizer.learning_rate(), 0.25);
    Ok(())
}

fn tied_weights_stay_tied<D: Device>() -> Result<()> {
    let descend = |model: &mut Pair<D>| {
        let gradients = ((&*model.first * 2.0)? + (&*model.second * 3.0)?)?.backward()?;
        optim::Sgd::new(0.1).step(model, &gradients)
    };
    let (scratch, mut model) = (Scratch::new()?, Pair::<D>::tied(1.0)?);
    let path = scratch.path("tied");
    descend(&mut model)?;
    assert_eq!((model.values()?, model.to::<Cpu>()?.values()?), (vec![0.5; 2], vec![0.5; 2]));
    model.save(&path)?;
    assert_eq!(Archive::open(&path)?.names(), ["first"]);

    let mut loaded = Pair::<D>::tied(9.0)?;
    loaded.load(&path)?;
    assert_eq!(loaded.values()?, [0.5; 2]);
    descend(&mut loaded)?;
    assert_eq!(loaded.values()?, [0.0; 2]);

    let mut state = StateDict::<Cpu>::new();
    let mut add_and_load = |name: &str, value: f32| {
        state.insert(name, Tensor::scalar(value)?);
        state.save(&path)?;
        loaded.load(&path).and_then(|()| loaded.values())
    };
    assert_eq!(add_and_load("second", 4.0)?, [4.0; 2]);
    assert_eq!(add_and_load("first", 4.0)?, [4.0; 2]);
    assert_refused(add_and_load("first", 5.0), ErrorKind::Format, &path, &["`first`", "`second`"]);
    Ok(())
}

type NewOptimizer<D> = fn(f64) -> Box<dyn Optimizer<D>>;

fn a_resumed_run_equals_an_unbroken_one<D: Device>() -> Result<()> {
    let scratch = Scratch::new()?;
    let optimizers: [NewOptimizer<D>; 2] = [
        |rate| Box::new(optim::AdamW::new(rate)),
        |rate| Box::new(optim::Sgd::with(rate, situ::options::SgdOptions::new().momentum(0.9))),
    ];
    for new_optimizer in optimizers {
        let mut unbroken = Pair::<D>::new()?;
        train(&mut unbroken, &mut new_optimizer(0.01), 5)?;

        let (mut model, mut optimizer) = (Pair::<D>::new()?, new_optimizer(0.01));
        train(&mut model, &mut optimizer, 3)?;
        let model: Box<dyn Module<D>> = Box::new(model);
        model.save(scratch.path("model"))?;
        optimizer.save(scratch.path("optimizer"))?;

        let (mut model, mut optimizer) = (Pair::<D>::new()?, new_optimizer(0.5));
        model.load(scratch.path("model"))?;
        optimizer.load(scratch.path("optimizer"))?;
        train(&mut model, &mut optimizer, 2)?;
        assert_eq!(
            [bits(&model.first)?, bits(&model.second)?],
            [bits(&unbroken.first)?, bits(&unbroken.second)?]
        );
    }
    Ok(())
}

fn optimizer_state_from_the_cpu_is_matched_by_name<D: Device>() -> Result<()> {
    let (scratch, mut model, mut optimizer) = (Scratch::new()?, Pair::<Cpu>::new()?, optim::AdamW::new(0.1));
    train(&mut model, &mut optimizer, 3)?;
    optimizer.save(scratch.path("optimizer"))?;

    let Pair { first, second } = model.to::<D>()?;
    let (mut swapped, mut resumed) = (Swapped { second, first }, optim::AdamW::<D>::new(0.1));
    resumed.load(scratch.path("optimizer"))?;
    let gradients = loss(&swapped.first, &swapped.second)?.backward()?;
    resumed.step(&mut swapped, &gradients)?;

    train(&mut model, &mut optimizer, 1)?;
    let values = [swapped.first.to_vec()?, swapped.second.to_vec()?].concat();
    for (value, expected) in values.into_iter().zip(model.values()?) {
        assert!((value - expected).abs() < 1e-6, "{value} is not {expected}");
    }
    Ok(())
}

/// Each file is of one SGD, at 0.1 with a momentum of 0.9, that stepped two weights of 1 in turn with gradients of 1 and
/// -1. Only the last has fingerprints.
fn the_kept_states_of_two_models_in_turn_resume_or_are_refused<D: Device>() -> Result<()> {
    let step_from = |file: &str, weight: f32, gradient: f32| {
        let mut optimizer = optim::Sgd::<D>::with(0.0, situ::options::SgdOptions::new().momentum(0.9));
        optimizer.load(fixture(&format!("version-1-sgd-{file}.safetensors")))?;
        let mut model = nn::Linear::from_parts(Param::new(Tensor::<D>::full([1, 1], weight)?), None)?;
        let gradients = model.weight.mul(gradient)?.backward()?;
        optimizer.step(&mut model, &gradients).and_then(|()| model.weight.item())
    };
    assert!((step_from("even", 0.71, 1.0)? - 0.439).abs() < 1e-6);
    assert_eq!(step_from("uneven", 1.1, -1.0).unwrap_err().kind(), ErrorKind::InvalidArgument);
    assert!((step_from("fingerprints", 1.1, -1.0)? - 1.29).abs() < 1e-6);
    Ok(())
}

#[test]
fn saving_and_loading_list_their_transfers_at_the_caller() -> Result<()> {
    let (scratch, mut model) = (Scratch::new()?, Pair::<Auto>::new()?);
    let (path, device) = (scratch.path("model"), Auto::open()?);
    let listed = |(result, transfers): (Result<()>, Vec<situ::Transfer>)| {
        let row = |t: &situ::Transfer| (t.from, t.to, t.bytes, t.location.file(), t.location.line());
        result.map(|()| transfers.iter().map(row).collect::<Vec<_>>())
    };
    let saving = listed(record_transfers(|| model.save(&path)))?;
    assert_eq!(saving, [(device, DeviceId::Cpu, 8, file!(), line!() - 1); 2]);
    let loading = listed(record_transfers(|| model.load(&path)))?;
    assert_eq!(loading, [(DeviceId::Cpu, device, 8, file!(), line!() - 1); 2]);
    Ok(())
}
