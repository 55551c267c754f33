//! Training on several ranks, beside one process that has the whole batch.

use situ::data::Loader;
use situ::distributed::World;
use situ::options::{LossScalerOptions, SgdOptions};
use situ::prelude::*;
use situ::{ErrorKind, Gradients, Graph, StateDict, bf16, f16};

use crate::job::{Job, Mpi, in_worlds, shared};

const WORDS: usize = 8;
const WIDTH: usize = 4;
const EXAMPLES: usize = 18;
/// Of all ranks together.
const BATCH: usize = 6;

type Ids<D> = Tensor<D, i64>;

#[derive(Module)]
struct Net<D: Device> {
    embedding: nn::Embedding<D>,
    frozen: nn::Linear<D>,
    block: Block<D>,
    /// Its type gives it a bucket of its own, between two others.
    gain: Param<D, f64>,
    /// The embedding again.
    head: Param<D>,
    of_last_rank: Param<D>,
    unused: Param<D>,
}

/// It is recomputed, so the graph has an edge to `idle`, along which no gradient comes.
#[derive(Module)]
struct Block<D: Device> {
    layer: nn::Linear<D>,
    idle: Param<D>,
}

impl<D: Device> Net<D> {
    fn new(seed: usize) -> Result<Self> {
        situ::manual_seed(seed as u64);
        let random = || Tensor::<D>::rand([3]).map(Param::new);
        let (embedding, mut frozen) = (nn::Embedding::new(WORDS, WIDTH)?, nn::Linear::new(WIDTH, WIDTH)?);
        frozen.set_trainable(false);
        Ok(Self {
            head: embedding.weight.tie(),
            embedding,
            frozen,
            block: Block { layer: nn::Linear::new(WIDTH, WIDTH)?, idle: random()? },
            gain: Param::new(Tensor::rand([WIDTH])?),
            of_last_rank: random()?,
            unused: random()?,
        })
    }

    /// `penalty` is the weight of a term that only one rank has.
    fn loss(&self, (words, labels): &(Ids<D>, Ids<D>), dropout: f64, penalty: f64) -> Result<Tensor<D>> {
        let mut x = self.frozen.forward(self.embedding.forward(words)?)?;
        for _ in 0..2 {
            x = situ::recompute(&self.block, &x, move |block, x| {
                block.layer.forward(x)?.tanh()?.dropout(dropout)
            })?;
        }
        let loss =
            (x * self.gain.cast::<f32>()?)?.matmul(self.head.transpose(0, 1))?.cross_entropy(labels)?;
        if penalty == 0.0 { Ok(loss) } else { loss + self.of_last_rank.pow(2)?.sum_all()? * penalty }
    }
}

fn loader(batch: usize) -> Result<Loader<(Ids<Cpu>, Ids<Cpu>)>> {
    let ids = |step: usize| {
        Ids::from_vec((0..EXAMPLES).map(|i| (i * i * step % 13 % WORDS) as i64).collect(), [EXAMPLES])
    };
    Ok(Loader::new((ids(3)?, ids(5)?), batch).shuffle(7))
}

fn shard(world: &World<Auto>) -> Result<Loader<(Ids<Cpu>, Ids<Cpu>)>> {
    Ok(loader(BATCH / world.size())?.shard(world.rank(), world.size()))
}

fn penalty(world: &World<Auto>) -> f64 {
    f64::from(u8::from(world.rank() + 1 == world.size()))
}

fn values<D: Device>(state: &StateDict<D>) -> Result<Vec<f64>> {
    let of = |name: &String| state.get::<f64>(name)?.to_vec();
    Ok(state.names().iter().map(of).collect::<Result<Vec<_>>>()?.concat())
}

#[track_caller]
fn assert_close(actual: &[f64], expected: &[f64], tolerance: f64) {
    assert_eq!(actual.len(), expected.len());
    assert!(actual.iter().zip(expected).all(|(a, b)| (a - b).abs() <= tolerance), "{actual:?}\n{expected:?}");
}

fn assert_same_on_all_ranks(world: &World<Auto>, values: &[f64]) -> Result<()> {
    let bits: Vec<_> = values.iter().map(|value| value.to_bits().cast_signed()).collect();
    assert_eq!(
        world.all_gather(Ids::<Auto>::from_slice(&bits, [bits.len()]))?.to_vec()?,
        bits.repeat(world.size())
    );
    Ok(())
}

in_worlds!(training_follows_one_process_and_resumes:
    alone = Job::alone(),
    one_rank = Job::on_cpu(1),
    two_ranks = Job::on_cpu(2),
    three_ranks = Job::on_cpu(3),
    open_mpi = Job::by(Mpi::OpenMpi, 3),
    one_gpu = Job::on_gpus(1),
    two_gpus = Job::on_gpus(2),
);

fn training_follows_one_process_and_resumes(world: &World<Auto>) -> Result<()> {
    follows_one_process(world)?;
    resumes(world)?;
    buckets_hold_the_mean(world)?;
    halves_and_their_scaler_stay_in_step(world)
}

fn follows_one_process(world: &World<Auto>) -> Result<()> {
    // Decay would move a parameter that is given zeros in place of no gradient.
    let options = || SgdOptions::new().momentum(0.9).weight_decay(0.1);
    let (mut whole, mut optimizer) = (Net::<Cpu>::new(0)?, optim::Sgd::with(0.1, options()));
    for batch in (0..2).flat_map(|epoch| loader(BATCH).unwrap().epoch::<Cpu>(epoch)) {
        let mut gradients = whole.loss(&batch?, 0.0, 1.0 / world.size() as f64)?.backward()?;
        gradients.clip_norm(1.0)?;
        optimizer.step(&mut whole, &gradients)?;
    }

    let (mut model, mut optimizer) = (Net::<Auto>::new(world.rank())?, optim::Sgd::with(0.1, options()));
    world.broadcast_module(&mut model)?;
    let (shard, mut graph) = (shard(world)?, Graph::<Auto>::new());
    for (step, batch) in (0..2).flat_map(|epoch| shard.epoch::<Auto>(epoch)).enumerate() {
        let batch = batch?;
        let mut train = || {
            let loss = || model.loss(&batch, 0.0, penalty(world));
            let mut gradients = if step == 1 {
                let mut sum = Gradients::default();
                (0..2).try_for_each(|_| sum.accumulate((loss()? / 2.0)?.backward()?))?;
                world.average(&model, sum)?
            } else {
                // The scope is for the forward pass, and is no reason to leave out the backward one.
                let loss = loss()?;
                situ::no_grad(|| world.backward(&loss, &model))?
            };
            assert!(gradients.get(&model.unused).is_err() && gradients.get(&model.block.idle).is_err());
            gradients.clip_norm(1.0)?;
            optimizer.step(&mut model, &gradients)
        };
        if step < 2 { train() } else { graph.run(train) }?;
    }
    let trained = values(&model.state_dict())?;
    assert_close(&trained, &values(&whole.state_dict())?, 1e-5);
    assert_ne!(trained, values(&Net::<Auto>::new(0)?.state_dict())?);
    assert_same_on_all_ranks(world, &trained)
}

fn resumes(world: &World<Auto>) -> Result<()> {
    let train = |model: &mut Net<Auto>, optimizer: &mut optim::AdamW<Auto>, epoch: usize| {
        situ::manual_seed((epoch * world.size() + world.rank()) as u64);
        shard(world)?.epoch::<Auto>(epoch).try_for_each(|batch| {
            let gradients = world.backward(model.loss(&batch?, 0.25, penalty(world)), model)?;
            optimizer.step(model, &gradients)
        })
    };
    let (mut unbroken, mut optimizer) = (Net::new(0)?, optim::AdamW::new(0.05));
    train(&mut unbroken, &mut optimizer, 0)?;
    if world.rank() == 0 {
        unbroken.save(shared("model"))?;
        optimizer.save(shared("optimizer"))?;
    }
    world.barrier()?;
    train(&mut unbroken, &mut optimizer, 1)?;

    let (mut resumed, mut optimizer) = (Net::new(1 + world.rank())?, optim::AdamW::new(0.05));
    resumed.load(shared("model"))?;
    optimizer.load(shared("optimizer"))?;
    train(&mut resumed, &mut optimizer, 1)?;
    assert_eq!(values(&resumed.state_dict())?, values(&unbroken.state_dict())?);
    Ok(())
}

/// The gradient of each parameter is the tensor that it is multiplied by.
fn buckets_hold_the_mean(world: &World<Auto>) -> Result<()> {
    let (rank, size) = (world.rank(), world.size());
    let lens =
        if Auto::open()? == DeviceId::Cpu { [1, 300_001, 0, 200_000, 70_003] } else { [1, 31, 0, 20, 7] };
    let slope = |rank: usize, i: usize| ((i * 31 + rank * 17) % 101) as f32 / 7.0;
    let mut model = lens.map(|len| Param::new(Tensor::<Auto>::ones([len]).unwrap()));
    let input = Tensor::<Auto>::scalar(1.0)?.requires_grad();
    let mut loss = (&input * rank as f64)?;
    // Each rank's pass comes to them in an order of its own.
    for param in model.iter().cycle().skip(2 * rank).take(lens.len()) {
        let slopes =
            Tensor::<Auto>::from_vec((0..param.len()).map(|i| slope(rank, i)).collect(), [param.len()])?;
        loss = (loss + (param * slopes)?.sum_all()?)?;
    }
    model[0].set_trainable(false);
    let gradients = world.backward(&loss, &model)?;
    model[0].set_trainable(true);
    assert!(size == 1 || gradients.get(&model[0]).is_err(), "a gradient has not been averaged");
    assert_eq!(gradients.get(&input)?.item()?, rank as f32);
    for param in &model[1..] {
        let mean = |i| (0..size).map(|rank| f64::from(slope(rank, i))).sum::<f64>() / size as f64;
        let gradient = gradients.get(param)?.cpu()?.cast::<f64>()?.to_vec()?;
        assert_close(&gradient, &(0..param.len()).map(mean).collect::<Vec<_>>(), 1e-5);
        assert_same_on_all_ranks(world, &gradient)?;
    }
    assert_eq!(world.backward(&loss, &model).unwrap_err().kind(), ErrorKind::Autograd);
    Ok(())
}

fn halves_and_their_scaler_stay_in_step(world: &World<Auto>) -> Result<()> {
    let (model, whole) = (Net::<Auto>::new(0)?, Net::<Cpu>::new(0)?);
    let batch = loader(BATCH)?.epoch::<Cpu>(0).next().unwrap()?;
    let expected = whole.loss(&batch, 0.0, 0.0)?.backward()?.named(&whole);
    let batch = shard(world)?.epoch::<Auto>(0).next().unwrap()?;
    let mut scaler = optim::LossScaler::with(LossScalerOptions::new().init_scale(64.0));
    let mut step = |factor: f64| {
        let loss = situ::mixed_precision::<f16, _>(|| model.loss(&batch, 0.0, 0.0))?;
        scaler.unscale(world.backward(scaler.scale(&(loss * factor)?), &model)?)
    };
    assert!(step(if world.rank() == 0 { 1e9 } else { 1.0 })?.is_none(), "one rank's overflow must stop all");
    let gradients = values(&step(1.0)?.unwrap().named(&model))?;
    assert_close(&gradients, &values(&expected)?, 2e-3);
    assert_same_on_all_ranks(world, &gradients)?;
    assert_eq!(scaler.factor(), 32.0);

    // A gradient of `f16` that has been scaled down is too small for its own type, and must not go back to it.
    let model = (Param::new(Tensor::<Auto, f16>::ones([2])?), Param::new(Tensor::<Auto, bf16>::ones([2])?));
    let loss = || (model.0.cast::<f32>()? + model.1.cast::<f32>()?)?.sum_all()? * world.rank() as f64;
    let mean = (world.size() - 1) as f64 / 2.0;
    assert_eq!(values(&world.backward(loss(), &model)?.named(&model))?, [mean; 4]);
    let (mut gradients, tiny) = (loss()?.backward()?, 2_f64.powi(-40));
    gradients.scale(tiny)?;
    assert_eq!(values(&world.average(&model, gradients)?.named(&model))?, [mean * tiny; 4]);
    Ok(())
}

#[test]
fn a_model_that_is_called_on_another_device_is_averaged_on_its_own() -> Result<()> {
    #[device_fn]
    fn scaled<D: Device>(weight: &Param<D>, factor: f64) -> Result<Tensor<D>> {
        (weight * factor)?.sum_all()
    }
    Job::on_cpu(2).passes(|| {
        let (world, weight) = (World::<Cpu>::join()?, Param::new(Tensor::<Cpu>::ones([2])?));
        let elsewhere = scaled::on::<Auto>(&weight, 1.0 + world.rank() as f64)?;
        let loss = (elsewhere + weight.sum_all()?)?;
        // Nor need the thread be the one that joined.
        let gradients =
            std::thread::scope(|threads| threads.spawn(|| world.backward(&loss, &weight)).join().unwrap())?;
        assert_eq!(gradients.get(&weight)?.to_vec()?, [2.5; 2]);
        Ok(())
    })
}
