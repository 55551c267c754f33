//! Sixteen threads that train at once get, bit for bit, what each gets alone.
//!
//! Each test has a new process, so its threads also race to open the devices and to compile the kernels.

use std::sync::Barrier;

use situ::bf16;
use situ::data::Loader;
use situ::options::Conv2dOptions;
use situ::prelude::*;

use crate::support::is_present;
use crate::support::process::{alone, is_child};

const THREADS: usize = 16;
const CLASSES: usize = 5;
const BATCHES: usize = 3;

#[derive(Clone, Copy)]
struct Sizes {
    batch: usize,
    side: usize,
    width: usize,
}

#[derive(Module)]
struct Classifier<D: Device> {
    convolution: nn::Conv2d<D>,
    norm: nn::LayerNorm<D>,
    dropout: nn::Dropout<D>,
    out: nn::Linear<D>,
}

impl<D: Device> Classifier<D> {
    fn new(width: usize) -> Result<Self> {
        Ok(Self {
            convolution: nn::Conv2d::with(1, width, 3, Conv2dOptions::new().padding(1))?,
            norm: nn::LayerNorm::new(width)?,
            dropout: nn::Dropout::new(0.25)?,
            out: nn::Linear::new(width, CLASSES)?,
        })
    }

    fn logits(&self, images: &Tensor<D>) -> Result<Tensor<D>> {
        let patches =
            self.convolution.forward(images)?.gelu()?.max_pool2d(2)?.flatten(2, 3)?.transpose(1, 2)?;
        let x = self.norm.forward(patches)?;
        self.out.forward(self.dropout.forward(x.causal_attention(&x, &x)?)?.mean(1)?)
    }
}

/// Images and their labels. All threads read the same storage.
type Examples = (Tensor<Cpu>, Tensor<Cpu, i64>);
type Train = fn(usize, Sizes, &Examples) -> Result<Vec<f32>>;

/// The losses and the final weights of a run. Runs differ in their seeds and their scopes.
fn train<D: Device>(run: usize, sizes: Sizes, examples: &Examples) -> Result<Vec<f32>> {
    situ::manual_seed(run as u64);
    let (mut model, mut optimizer) = (Classifier::<D>::new(sizes.width)?, optim::AdamW::new(0.01));
    let loader = Loader::new(examples.clone(), sizes.batch).shuffle(run as u64).workers(run % 2);
    let mut results = Vec::new();
    for batch in loader.epoch::<D>(0) {
        let (images, labels) = batch?;
        let loss = || model.logits(&images)?.cross_entropy(&labels);
        results.push(situ::no_grad(loss)?.item()?);
        let mut gradients =
            if run % 5 == 4 { situ::autocast::<bf16, _>(loss) } else { loss() }?.backward()?;
        gradients.clip_norm(1.0)?;
        optimizer.step(&mut model, &gradients)?;
        // The caches are shared, so this pulls at memory that other threads have just given back.
        D::empty_cache()?;
    }
    let state = model.state_dict();
    for name in state.names() {
        results.extend(state.get::<f32>(&name)?.to_vec()?);
    }
    Ok(results)
}

/// Thread `i` uses `devices[i % devices.len()]`, and is compared with a run on `reference`.
fn assert_threads_change_nothing(devices: &[Train], reference: Train, sizes: Sizes) -> Result<()> {
    situ::manual_seed(0);
    let count = BATCHES * sizes.batch;
    let examples =
        (Tensor::randn([count, 1, sizes.side, sizes.side])?, Tensor::randint(0..CLASSES as i64, [count])?);
    let (examples, start) = (&examples, &Barrier::new(THREADS));
    let together = std::thread::scope(|scope| {
        let threads: [_; THREADS] = std::array::from_fn(|run| {
            scope.spawn(move || {
                start.wait();
                devices[run % devices.len()](run, sizes, examples)
            })
        });
        threads.map(|thread| thread.join().unwrap())
    });
    for (run, results) in together.into_iter().enumerate() {
        // A NaN would fail this too.
        assert!(results? == reference(run, sizes, examples)?, "run {run} differs");
    }
    Ok(())
}

#[test]
fn on_the_cpu() -> Result<()> {
    // Large enough that each operation asks the one pool of threads for help.
    let sizes = Sizes { batch: 16, side: 16, width: 64 };
    alone(&[("RAYON_NUM_THREADS", "4")], || {
        assert_threads_change_nothing(&[train::<Cpu>], train::<Cpu>, sizes)
    })
}

#[test]
fn on_two_cuda_devices() -> Result<()> {
    if !is_child() && !is_present::<Cuda<1>>() {
        return Ok(());
    }
    let (devices, sizes) = ([train::<Cuda<0>>, train::<Cuda<1>>], Sizes { batch: 2, side: 4, width: 4 });
    alone(&[], || assert_threads_change_nothing(&devices, train::<Cuda<0>>, sizes))
}
