//! Any training run that is saved and resumed at any step equals the unbroken one, or is refused.

use std::path::Path;

use situ::options::{LossScalerOptions, SgdOptions};
use situ::prelude::*;
use situ::{Buffer, ErrorKind, StateDict};

use crate::checks::all_values;
use crate::support::on_every_device;

on_every_device!(a_resumed_run_equals_the_unbroken_one_or_is_refused);

const STEPS: usize = 6;

#[derive(Module)]
struct Net<D: Device> {
    layers: [nn::Linear<D>; 2],
    /// Tied to the first layer's.
    tied: Option<Param<D>>,
    dropout: nn::Dropout<D>,
    last_mean: Buffer<D>,
}

impl<D: Device> Net<D> {
    fn new(is_tied: bool) -> Result<Self> {
        let layers = [nn::Linear::new(3, 3)?, nn::Linear::new(3, 3)?];
        let (tied, last_mean) = (is_tied.then(|| layers[0].weight.tie()), Buffer::new(Tensor::scalar(0.0)?));
        Ok(Self { layers, tied, dropout: nn::Dropout::new(0.25)?, last_mean })
    }

    fn loss(&self) -> Result<Tensor<D>> {
        let x = self.dropout.forward(self.layers[0].forward(Tensor::<D>::randn([4, 3]))?.tanh())?;
        let x = self.layers[1].forward(self.tied.iter().try_fold(x, |x, tied| x.matmul(tied))?)?;
        let loss = x.mse(1.0)? * self.last_mean.get().add(1.0);
        self.last_mean.set(x.mean_all()).and(loss)
    }
}

/// What happens in one step.
#[derive(Clone, Copy, Debug)]
struct Step {
    model: usize,
    /// Whether only the second layer is stepped, whose parameters then have other names.
    is_partial: bool,
    is_first_frozen: bool,
    replaces_head: bool,
}

/// All that decides a run.
#[derive(Debug)]
struct Plan {
    seed: u64,
    models: usize,
    is_tied: bool,
    uses_adamw: bool,
    uses_f16: bool,
    steps: Vec<Step>,
}

impl Plan {
    fn draw(seed: u64) -> Result<Self> {
        situ::manual_seed(seed);
        let mut draws = Tensor::<Cpu, u8>::randint(0..60, [4 + 4 * STEPS])?.to_vec()?.into_iter();
        let mut below = |end: usize| usize::from(draws.next().expect("there are enough")) % end;
        let (models, is_tied, uses_adamw, uses_f16) =
            (1 + below(3), below(2) == 0, below(2) == 0, below(3) == 0);
        let step = |_| Step {
            model: below(models),
            is_partial: below(6) == 0,
            is_first_frozen: below(4) == 0,
            replaces_head: below(6) == 0,
        };
        // A model that has lost its state to another is refused only when its own turn comes.
        let last = |model| Step { model, is_partial: false, is_first_frozen: false, replaces_head: false };
        let steps = (0..STEPS).map(step).chain((0..models).map(last)).collect();
        Ok(Self { seed, models, is_tied, uses_adamw, uses_f16, steps })
    }
}

struct Run<D: Device> {
    models: Vec<Net<D>>,
    optimizer: Box<dyn Optimizer<D>>,
    scaler: optim::LossScaler,
}

impl<D: Device> Run<D> {
    fn new(plan: &Plan) -> Result<Self> {
        let optimizer: Box<dyn Optimizer<D>> = match plan.uses_adamw {
            true => Box::new(optim::AdamW::new(0.05)),
            false => Box::new(optim::Sgd::with(0.05, SgdOptions::new().momentum(0.9))),
        };
        let scaler = optim::LossScaler::with(LossScalerOptions::new().init_scale(64.0).growth_interval(2));
        Ok(Self {
            models: (0..plan.models).map(|_| Net::new(plan.is_tied)).collect::<Result<_>>()?,
            optimizer,
            scaler,
        })
    }

    fn take(&mut self, plan: &Plan, step: Step) -> Result<()> {
        let model = &mut self.models[step.model];
        model.layers[0].set_trainable(!step.is_first_frozen);
        if step.replaces_head {
            model.layers[1].weight = Param::new(Tensor::randn([3, 3])?);
        }
        let loss =
            if plan.uses_f16 { situ::autocast::<situ::f16, _>(|| model.loss())? } else { model.loss()? };
        let Some(mut gradients) = self.scaler.unscale(self.scaler.scale(&loss)?.backward()?)? else {
            return Ok(());
        };
        drop(gradients.clip_norm_of(model, 1.0)?);
        self.optimizer.step(if step.is_partial { &mut model.layers[1] } else { model }, &gradients)
    }

    /// Returns the state of the generator.
    fn save(&self, folder: &Path) -> Result<u128> {
        self.models.save(folder.join("models"))?;
        self.optimizer.save(folder.join("optimizer"))?;
        self.scaler.state_dict()?.save(folder.join("scaler")).map(|()| situ::random_state())
    }

    fn resume(plan: &Plan, folder: &Path) -> Result<Self> {
        let mut run = situ::without_init(|| Self::new(plan))?;
        run.models.load(folder.join("models"))?;
        run.optimizer.load(folder.join("optimizer"))?;
        run.scaler.load_state_dict(&StateDict::load(folder.join("scaler"))?).map(|()| run)
    }
}

/// The weights at the end of a run that is saved and resumed before step `broken`.
fn outcome<D: Device>(plan: &Plan, broken: Option<usize>) -> Result<Vec<f64>> {
    situ::manual_seed(plan.seed);
    let (folder, mut run) = (tempfile::tempdir()?, Run::<D>::new(plan)?);
    for (number, &step) in plan.steps.iter().enumerate() {
        if Some(number) == broken {
            let generator = run.save(folder.path())?;
            situ::manual_seed(u64::MAX);
            run = Run::resume(plan, folder.path())?;
            situ::set_random_state(generator);
        }
        run.take(plan, step)?;
    }
    all_values(&run.models.state_dict())
}

fn a_resumed_run_equals_the_unbroken_one_or_is_refused<D: Device>() -> Result<()> {
    let (mut equal, mut refused) = (0, 0);
    for seed in 0..if D::open()? == DeviceId::Cpu { 60 } else { 3 } {
        let plan = Plan::draw(seed)?;
        let unbroken = outcome::<D>(&plan, None)?;
        for broken in 0..STEPS {
            match outcome::<D>(&plan, Some(broken)) {
                Ok(resumed) => {
                    assert!(resumed == unbroken, "resumed before step {broken} of {plan:?}");
                    equal += 1;
                }
                Err(error) => {
                    assert_eq!(error.kind(), ErrorKind::InvalidArgument, "{error}");
                    assert!(
                        plan.models > 1 || plan.steps.iter().any(|step| step.is_partial),
                        "{error} in {plan:?}"
                    );
                    refused += 1;
                }
            }
        }
    }
    assert!(equal > 2 * refused, "{refused} runs were refused, and only {equal} went on");
    Ok(())
}
