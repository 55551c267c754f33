//! A layer and an optimizer that are written outside the library.

use situ::prelude::*;
use situ::{Buffer, Gradients, StateDict};

use crate::checks::{all_values, assert_close};
use crate::support::on_every_device;

on_every_device!(own_layer_and_optimizer_follow_a_plain_loop);

/// `gain * x`, which counts how often it was trained.
#[derive(Module)]
struct Gain<D: Device> {
    gain: Param<D>,
    passes: Buffer<D, i64>,
    mode: nn::Mode<D>,
}

impl<D: Device> Forward<D> for Gain<D> {
    fn forward(&self, x: &Tensor<D>) -> Result<Tensor<D>> {
        if self.mode.is_training() {
            self.passes.set(self.passes.get() + 1)?;
        }
        &self.gain * x
    }
}

/// Divides each gradient by the root of the sum of its squares so far.
struct Adagrad<D: Device> {
    rate: f64,
    squares: StateDict<D>,
}

impl<D: Device> Optimizer<D> for Adagrad<D> {
    fn step(&mut self, model: &mut dyn Module<D>, gradients: &Gradients) -> Result<()> {
        for named in model.parameters() {
            let Some(mut param) = named.typed::<f32>() else { continue };
            let gradient = gradients.get(&param)?;
            let before = self.squares.get::<f32>(named.name()).or_else(|_| Tensor::zeros(named.shape()))?;
            let squares = (&gradient * &gradient + before)?;
            param.set(param.detach() - gradient.div(squares.sqrt())? * self.rate)?;
            self.squares.insert(named.name(), squares);
        }
        Ok(())
    }

    fn learning_rate(&self) -> f64 {
        self.rate
    }

    fn set_learning_rate(&mut self, rate: f64) {
        self.rate = rate;
    }

    fn state_dict(&self) -> Result<StateDict<D>> {
        Ok(self.squares.clone())
    }

    fn load_state_dict(&mut self, state: &StateDict<D>) -> Result<()> {
        self.squares = state.clone();
        Ok(())
    }
}

fn own_layer_and_optimizer_follow_a_plain_loop<D: Device>() -> Result<()> {
    let (gain, passes) = (Param::new(Tensor::<Cpu>::scalar(0.5)?), Buffer::new(Tensor::scalar(0)?));
    let mut layer = Gain { gain, passes, mode: nn::Mode::new() }.to::<D>()?;
    let (x, target) = (Tensor::<D>::scalar(2.0)?, Tensor::<D>::scalar(6.0)?);
    let new_optimizer = || Adagrad { rate: 0.3, squares: StateDict::<D>::new() };
    let folder = tempfile::tempdir()?;
    let path = folder.path().join("optimizer");
    new_optimizer().save(&path)?;

    let (mut gain, mut squares) = (0.5_f64, 0.0);
    for _ in 0..5 {
        let mut optimizer = new_optimizer();
        optimizer.load(&path)?;
        let gradients = layer.forward(&x)?.mse(&target)?.backward()?;
        optimizer.step(&mut layer, &gradients)?;
        optimizer.save(&path)?;

        let slope = 2.0 * (gain * 2.0 - 6.0) * 2.0;
        squares += slope * slope;
        gain -= 0.3 * slope / squares.sqrt();
    }
    layer.set_training(false);
    assert_close("the output", &[layer.forward(&x)?.item()?.into()], &[gain * 2.0], 1e-6);
    assert_close("the gain and the passes", &all_values(&layer.state_dict())?, &[gain, 5.0], 1e-6);
    Ok(())
}

#[test]
fn a_model_and_an_optimizer_save_and_load_through_dyn() -> Result<()> {
    let folder = tempfile::tempdir()?;
    let [weights, state] = ["model", "optimizer"].map(|name| folder.path().join(name));
    let save = |model: &mut dyn Module<Cpu>, optimizer: &mut dyn Optimizer<Cpu>| {
        model.save(&weights).and(optimizer.save(&state))
    };
    let load = |mut model: &mut dyn Module<Cpu>, mut optimizer: &mut dyn Optimizer<Cpu>| {
        Module::load(&mut model, &weights).and(Optimizer::load(&mut optimizer, &state))
    };
    save(&mut Param::new(Tensor::<Cpu>::scalar(3.0)?), &mut optim::Sgd::new(0.25))?;
    let (mut model, mut optimizer) = (Param::new(Tensor::<Cpu>::scalar(0.0)?), optim::Sgd::new(1.0));
    load(&mut model, &mut optimizer)?;
    assert_eq!((model.item()?, optimizer.learning_rate()), (3.0, 0.25));
    Ok(())
}
