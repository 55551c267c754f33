//! A call through `on` equals the direct call: in its results, its gradients, and what it does to its arguments.

use situ::prelude::*;
use situ::{Buffer, ErrorKind, Gradients, StateDict, bf16, record_transfers};

use crate::support::on_every_device;

on_every_device!(
    any_call_through_on_equals_the_direct_one,
    batch_norm_keeps_its_statistics,
    a_call_that_fails_late_has_had_its_effects,
    a_returned_layer_trains,
    a_returned_parameter_stays_tied_to_its_argument,
    a_model_can_be_trained_inside,
);

/// `Auto` is another type than `Cpu` even on the CPU, so every call here moves its arguments.
type Home = Auto;

#[derive(Module)]
struct Net<D: Device> {
    conv: nn::Conv2d<D>,
    norm: nn::BatchNorm2d<D>,
    dropout: nn::Dropout<D>,
    /// Perhaps tied to the norm's weight.
    gain: Param<D>,
}

impl<D: Device> Net<D> {
    fn new(is_tied: bool) -> Result<Self> {
        let norm = nn::BatchNorm2d::new(2)?;
        let gain = if is_tied { norm.weight.tie() } else { Param::new(Tensor::rand([2])?) };
        Ok(Self { conv: nn::Conv2d::new(1, 2, 1)?, norm, dropout: nn::Dropout::new(0.25)?, gain })
    }

    #[device_fn(on = run_on)]
    fn run(&self, x: &Tensor<D>, rounds: usize) -> Result<Tensor<D>> {
        let round = |x, _| self.dropout.forward(self.norm.forward(x))?.mul(&self.gain)?.tanh();
        (0..rounds).try_fold(self.conv.forward(x)?, round)
    }

    #[device_fn(on = fail_on)]
    fn fail(&self, x: &Tensor<D>) -> Result<Tensor<D>> {
        self.run(x, 1)?.reshape([999])
    }

    #[device_fn(on = head_on)]
    fn head(&self) -> Param<D> {
        self.gain.tie()
    }

    /// Returns the gradient of the gain.
    #[device_fn(on = train_on)]
    fn train(&self) -> Result<Tensor<D>> {
        let gradients = self.gain.pow(2)?.sum_all()?.backward()?;
        optim::Sgd::new(0.25).step(&mut self.gain.tie(), &gradients)?;
        gradients.get(&self.gain)
    }
}

fn numbers(state: &StateDict<Home>) -> Result<Vec<(String, Vec<f64>)>> {
    let read = |name: &str| state.get::<f64>(name).or_else(|_| state.get::<i64>(name)?.cast())?.to_vec();
    state.names().into_iter().map(|name| read(&name).map(|values| (name, values))).collect()
}

/// All that can be seen of two calls in the circumstances that the bits of `case` choose.
fn observe(
    case: u32,
    call: impl Fn(&Net<Home>, &Tensor<Home>, usize) -> Result<Tensor<Home>>,
) -> Result<StateDict<Home>> {
    let [is_tied, is_frozen, evaluates, is_untracked, rounds_operands, is_view] =
        [0, 1, 2, 3, 4, 5].map(|bit| case >> bit & 1 == 1);
    situ::manual_seed(case.into());
    let (mut net, x) = (Net::new(is_tied)?, Tensor::randn([3, 1, 2, 2])?.requires_grad());
    net.conv.set_trainable(!is_frozen);
    net.set_training(!evaluates);
    let input = if is_view { x.transpose(2, 3)? } else { x.clone() };
    let both = || call(&net, &input, 1)? + call(&net, &input, 2);
    let _no_grad = is_untracked.then(situ::NoGrad::enter);
    let y = if rounds_operands { situ::autocast::<bf16, _>(both)? } else { both()? };
    let gradients = y.backward_with(Tensor::randn(y.shape())?).unwrap_or_else(|_| Gradients::default());

    let (mut seen, of_parameters) = (net.state_dict(), gradients.named(&net));
    for name in of_parameters.names() {
        seen.insert(format!("gradient of {name}"), of_parameters.get::<f32>(&name)?);
    }
    gradients.get(&x).into_iter().for_each(|gradient| seen.insert("gradient of x", gradient));
    seen.insert("y", y);
    seen.insert("next draw", Tensor::<Home>::rand([1])?);
    Ok(seen)
}

fn any_call_through_on_equals_the_direct_one<T: Device>() -> Result<()> {
    for case in (0..64).step_by(if T::open()? == DeviceId::Cpu { 1 } else { 7 }) {
        let direct = numbers(&observe(case, Net::run)?)?;
        let through_on = numbers(&observe(case, Net::run_on::<T>)?)?;
        assert_eq!(direct.len(), through_on.len(), "case {case}");
        // Where the devices round an operand differently, `bf16` makes much of it.
        let tolerance = if case >> 4 & 1 == 1 { 2e-2 } else { 1e-4 };
        for ((name, expected), (other, found)) in direct.iter().zip(&through_on) {
            let is_close = |(a, b): (&f64, &f64)| (a - b).abs() <= tolerance * a.abs().max(1.0);
            assert!(
                name == other && expected.iter().zip(found).all(is_close),
                "case {case}, {name}: {expected:?} {found:?}"
            );
        }
    }
    Ok(())
}

fn batch_norm_keeps_its_statistics<T: Device>() -> Result<()> {
    #[device_fn]
    fn normalize<D: Device>(norm: &nn::BatchNorm2d<D>, unread: &Buffer<D>, x: &Tensor<D>) -> Result<()> {
        norm.forward(x)?.mul(unread.get()).map(drop)
    }
    let (norm, constant) = (nn::BatchNorm2d::<Cpu>::new(1)?, Buffer::new(Tensor::ones([2])?));
    let x = Tensor::full([2, 1, 2, 2], 5.0)?;
    normalize::on::<T>(&norm, &constant, &x)?;
    assert_eq!((norm.running_mean.get().item()?, norm.num_batches_tracked.get().item()?), (0.5, 1));

    // After the seven arguments, only the three buffers that changed come back.
    let (result, transfers) = record_transfers(|| normalize::on::<Auto>(&norm, &constant, &x));
    assert_eq!(Vec::from_iter(transfers[7..].iter().map(|transfer| transfer.bytes)), [4, 4, 8]);
    result
}

fn a_call_that_fails_late_has_had_its_effects<T: Device>() -> Result<()> {
    let net = Net::<Home>::new(false)?;
    assert_eq!(net.fail_on::<T>(&Tensor::randn([2, 1, 2, 2])?).unwrap_err().kind(), ErrorKind::Shape);
    assert_eq!(net.norm.num_batches_tracked.get().item()?, 1);
    Ok(())
}

fn a_returned_layer_trains<T: Device>() -> Result<()> {
    #[device_fn]
    fn make<D: Device>(weight: f32) -> Result<(nn::Linear<D>, Tensor<D>)> {
        let mut layer = nn::Linear::new(1, 1)?;
        layer.weight.set(Tensor::<D>::full([1, 1], weight))?;
        layer.bias.set_trainable(false);
        let square = layer.weight.pow(2)?;
        Ok((layer, square))
    }
    let (made, square) = make::on::<T>(3.0)?;
    let mut model = (made, situ::no_grad(|| make::on::<Auto>(1.0))?.0);
    assert_eq!(
        Vec::from_iter(model.parameters().iter().map(|param| param.is_trainable())),
        [true, false, true, false]
    );

    // The first weight is used both inside the call and after it.
    let gradients = (square + model.0.weight.mul(&model.1.weight))?.backward()?;
    assert_eq!(gradients.get(&model.0.weight)?.item()?, 7.0);
    optim::Sgd::new(0.25).step(&mut model, &gradients)?;
    assert_eq!((model.0.weight.item()?, model.1.weight.item()?), (1.25, 0.25));

    let (result, transfers) = record_transfers(|| model.0.weight.mul(&model.1.weight)?.backward());
    assert_eq!(transfers, []);
    result.map(drop)
}

fn a_returned_parameter_stays_tied_to_its_argument<T: Device>() -> Result<()> {
    let net = Net::<Home>::new(false)?;
    net.head_on::<T>()?.set(Tensor::<Home>::full([2], 9.0))?;
    assert_eq!(net.gain.to_vec()?, [9.0; 2]);
    Ok(())
}

fn a_model_can_be_trained_inside<T: Device>() -> Result<()> {
    let net = Net::<Home>::new(true)?;
    assert_eq!(net.train_on::<T>()?.to_vec()?, [2.0; 2]);
    assert_eq!((net.norm.weight.to_vec()?, net.gain.is_trainable()), (vec![0.5; 2], true));
    Ok(())
}
