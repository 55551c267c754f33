//! Parameters, the derives and state dicts.

use situ::ErrorKind::{Autograd, Format, Shape};
use situ::prelude::*;
use situ::{Buffer, StateDict, record_transfers};

use crate::harness::{assert_close, assert_fails, vector};
use crate::support::on_every_device;

on_every_device!(
    a_model_counts_saves_and_moves_all_its_tensors,
    the_derive_reaches_through_containers_enums_and_generic_fields,
    a_moved_model_trains_apart_from_its_original,
    tied_parameters_are_one,
    frozen_parameters_do_not_change,
    a_failed_load_changes_nothing,
    a_state_dict_holds_any_element_type,
    changing_a_parameter_or_buffer_changes_no_tensor,
);

fn weight<D: Device>(value: f32) -> Result<Param<D>> {
    Tensor::scalar(value).map(Param::new)
}

fn parameter_names<D: Device>(model: &impl Module<D>) -> Vec<String> {
    model.parameters().iter().map(|param| param.name().to_owned()).collect()
}

#[derive(Module)]
struct Stack<D: Device> {
    layers: Vec<nn::Linear<D>>,
    fixed: Tensor<D, i64>,
}

fn a_model_counts_saves_and_moves_all_its_tensors<D: Device>() -> Result<()> {
    let layers = (0..3).map(|_| nn::Linear::new(4, 2)).collect::<Result<_>>()?;
    let model = Stack::<D> { layers, fixed: Tensor::arange(3)? };
    assert_eq!((model.parameters().len(), model.parameter_count(), model.state_dict().len()), (6, 30, 7));
    assert_eq!(model.state_dict().names()[4..], ["layers.2.weight", "layers.2.bias", "fixed"]);

    let (moved, transfers) = record_transfers(|| model.to::<Auto>());
    let moved = moved?;
    assert_eq!(transfers.len(), 7);
    assert_eq!(moved.layers[2].weight.to_vec()?, model.layers[2].weight.to_vec()?);
    assert_eq!(moved.fixed.to_vec()?, [0, 1, 2]);
    Ok(())
}

#[derive(Module)]
enum Head<D: Device> {
    Identity,
    Scaled(Param<D>),
    Affine { scale: Param<D>, shift: Option<Param<D>> },
}

#[derive(Module)]
struct Residual<D: Device, M: Module<D>> {
    inner: M,
    mode: nn::Mode<D>,
}

type Counted<D> = (Param<D>, Buffer<D, u8>);

#[derive(Module)]
struct Everything<D: Device> {
    heads: [Head<D>; 3],
    boxed: Box<Residual<D, Counted<D>>>,
    #[module(unsaved)]
    cache: Tensor<D>,
    #[module(skip)]
    on_host: Tensor<Cpu>,
    title: String,
}

fn the_derive_reaches_through_containers_enums_and_generic_fields<D: Device>() -> Result<()> {
    let inner = (weight(3.)?, Buffer::new(Tensor::scalar(4)?));
    let mut model = Everything::<D> {
        heads: [Head::Identity, Head::Scaled(weight(1.)?), Head::Affine { scale: weight(2.)?, shift: None }],
        boxed: Box::new(Residual { inner, mode: nn::Mode::new() }),
        cache: Tensor::scalar(5.)?,
        on_host: Tensor::scalar(6.)?,
        title: "kept".into(),
    };
    assert!(model.boxed.mode.is_training());
    model.set_training(false);

    let moved = model.to::<Auto>()?;
    assert_eq!(parameter_names(&moved), ["heads.1", "heads.2.scale", "boxed.inner.0"]);
    assert_eq!(moved.state_dict().names(), ["heads.1", "heads.2.scale", "boxed.inner.0", "boxed.inner.1"]);
    assert_eq!(moved.state_dict().get::<f32>("heads.2.scale")?.item()?, 2.);
    assert_eq!((moved.boxed.inner.1.get().item()?, moved.cache.item()?, moved.on_host.item()?), (4, 5., 6.));
    assert_eq!((moved.title.as_str(), moved.boxed.mode.is_training()), ("kept", false));
    Ok(())
}

#[derive(Module)]
struct Pair<D: Device> {
    first: Param<D>,
    second: Param<D>,
}

impl<D: Device> Pair<D> {
    fn apart() -> Result<Self> {
        Ok(Self { first: weight(1.)?, second: weight(1.)? })
    }

    fn tied() -> Result<Self> {
        weight(1.).map(|first| Self { second: first.tie(), first })
    }

    fn loss(&self) -> Result<Tensor<D>> {
        (2. * &self.first)? + 3. * &self.second
    }

    fn step(&mut self) -> Result<()> {
        let gradients = self.loss()?.backward()?;
        optim::Sgd::new(0.125).step(self, &gradients)
    }

    fn values(&self) -> Result<[f32; 2]> {
        Ok([self.first.item()?, self.second.item()?])
    }
}

fn state<D: Device>(entries: &[(&str, f32)]) -> Result<StateDict<D>> {
    let mut state = StateDict::new();
    for &(name, value) in entries {
        state.insert(name, Tensor::scalar(value)?);
    }
    Ok(state)
}

fn a_moved_model_trains_apart_from_its_original<D: Device>() -> Result<()> {
    let mut original = Pair::<Cpu>::apart()?;
    let mut moved = original.to::<D>()?;
    let gradients = moved.first.pow(2)?.backward()?;
    optim::Sgd::new(0.1).step(&mut moved, &gradients)?;
    assert_close(&moved.first, &[0.8]);
    assert_fails(optim::Sgd::new(0.1).step(&mut original, &gradients), Autograd, &["another copy"]);
    assert_eq!((original.values()?, moved.second.item()?), ([1., 1.], 1.));
    Ok(())
}

fn tied_parameters_are_one<D: Device>() -> Result<()> {
    let mut model = Pair::<Cpu>::tied()?.to::<D>()?;
    assert_eq!((model.parameter_count(), model.state_dict().names()), (1, vec!["first".to_owned()]));
    assert_eq!(model.loss()?.backward()?.named(&model).get::<f32>("first")?.item()?, 5.);
    model.step()?;
    assert_eq!(model.values()?, [0.375; 2]);

    model.load_state_dict(&state(&[("second", 7.)])?)?;
    assert_eq!(model.values()?, [7.; 2]);
    model.load_state_dict(&state(&[("first", 8.), ("second", 8.)])?)?;
    let differing = state(&[("first", 1.), ("second", 2.)])?;
    assert_fails(model.load_state_dict(&differing), Format, &["`first`", "`second`"]);
    assert_eq!(model.values()?, [8.; 2]);
    Ok(())
}

fn frozen_parameters_do_not_change<D: Device>() -> Result<()> {
    let mut model = Pair::<D>::apart()?;
    model.first.set_trainable(false);
    assert!(!model.to::<Cpu>()?.first.is_trainable());
    assert_eq!(model.loss()?.backward()?.named(&model).names(), ["second"]);
    model.step()?;
    assert_eq!(model.values()?, [1., 0.625]);

    let from_before = model.loss()?.backward()?;
    model.set_trainable(false);
    assert_fails(optim::Sgd::new(0.1).step(&mut model, &from_before), Autograd, &["frozen"]);
    model.set_trainable(true);
    model.step()?;
    assert_eq!(model.values()?, [0.75, 0.25]);
    Ok(())
}

fn a_failed_load_changes_nothing<D: Device>() -> Result<()> {
    let (mut model, mut given) = (Pair::<D>::apart()?, state(&[("first", 5.)])?);
    assert_fails(model.load_state_dict(&given), Format, &["lacks `second`"]);
    given.insert("second", Tensor::<D>::ones([2])?);
    assert_fails(model.load_state_dict(&given), Shape, &["`second`", "[]", "[2]"]);
    let mut counter = [Buffer::new(Tensor::<D, i64>::scalar(1)?)];
    assert_fails(counter.load_state_dict(&state(&[("0", 0.5)])?), Format, &["`0`", "i64", "f32"]);
    given.insert("second", Tensor::<D, f64>::scalar(6.)?);
    given.insert("third", Tensor::<D>::scalar(7.)?);
    assert_fails(model.assign(&given), Format, &["`third`"]);
    assert_eq!(model.values()?, [1., 1.]);

    assert!(given.remove("third") && given.remove("first") && !given.remove("first"));
    model.assign(&given)?;
    model.step()?;
    assert_eq!((model.values()?, given.get::<f64>("second")?.item()?), ([0.75, 5.625], 6.));
    Ok(())
}

fn a_state_dict_holds_any_element_type<D: Device>() -> Result<()> {
    let mut state = state::<D>(&[("rate", 0.5)])?;
    state.insert("ids", vector::<D, i32>(&[-1, 2])?);
    assert!(state.contains("ids") && !state.contains("id"));
    assert_eq!(state.get::<i64>("ids")?.to_vec()?, [-1, 2]);
    assert_eq!(state.get::<f64>("rate")?.item()?, 0.5);
    assert_fails(state.get::<u8>("ids"), Format, &["`ids`", "i32", "u8"]);
    assert_fails(state.get::<f32>("id"), Format, &["`id`"]);
    Ok(())
}

fn changing_a_parameter_or_buffer_changes_no_tensor<D: Device>() -> Result<()> {
    let (mut model, buffer) = (Pair::<D>::apart()?, Buffer::new(Tensor::<D>::scalar(1.)?));
    let before = [model.first.clone(), model.state_dict().get("second")?, buffer.get()];
    let square = model.first.pow(2)?;
    model.step()?;
    model.second.set(9.)?;
    buffer.set(8.)?;
    assert_eq!((model.values()?, buffer.get().item()?), ([0.75, 9.], 8.));
    assert_eq!(Tensor::stack(&before.each_ref(), 0)?.to_vec()?, [1.; 3]);
    assert_eq!(square.backward()?.get(&model.first)?.item()?, 2.);
    assert_fails(model.first.set(Tensor::<D>::ones([2])), Shape, &["[]", "[2]"]);
    assert_fails(buffer.set(Tensor::<D>::ones([2])), Shape, &["[]", "[2]"]);
    Ok(())
}
