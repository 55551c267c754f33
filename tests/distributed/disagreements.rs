//! Ranks whose calls differ. Each gets an error at its own line, and the world goes on.

use situ::ErrorKind;
use situ::distributed::{Reduce, World};
use situ::options::WorldOptions;
use situ::prelude::*;

use crate::job::{Job, assert_mentions, in_worlds};

#[track_caller]
fn assert_refused<T>(result: Result<T>, kind: ErrorKind, words: &[&str]) {
    let error = result.map(drop).unwrap_err();
    assert_eq!((error.kind(), error.location().file()), (kind, file!()), "{error}");
    assert_mentions(error, words);
}

fn loss_of(model: &nn::Linear<Auto>) -> Result<Tensor<Auto>> {
    model.weight.sum_all()
}

in_worlds!(a_rank_that_differs_is_named_on_all_ranks: three_ranks = Job::on_cpu(3), two_gpus = Job::on_gpus(2));

fn a_rank_that_differs_is_named_on_all_ranks(world: &World<Auto>) -> Result<()> {
    let (is_odd, x) = (world.rank() == 1, Tensor::<Auto>::ones([2, 3])?);
    let pick = |usual, odd| if is_odd { odd } else { usual };
    let (shape, call) = (ErrorKind::Shape, ErrorKind::InvalidArgument);
    let own = format!("on rank {}:", world.rank());

    let turned = x.reshape([pick(2, 3), pick(3, 2)])?;
    assert_refused(
        world.all_reduce(&turned, Reduce::Sum),
        shape,
        &[&own, "0 has [2, 3]", "rank 1 has [3, 2]"],
    );
    let gathered =
        if is_odd { world.all_gather(x.cast::<i32>()).map(drop) } else { world.all_gather(&x).map(drop) };
    assert_refused(gathered, shape, &["rank 1 has [2, 3] of `i32`"]);
    let reduce = if is_odd { Reduce::Mean } else { Reduce::Sum };
    assert_refused(world.all_reduce(&x, reduce), call, &["`Sum`", "rank 1 is in `all_reduce` with `Mean`"]);
    assert_refused(world.broadcast(&x, pick(0, 1)), call, &["rank 1 is in `broadcast` from rank 1"]);
    let either = if is_odd { world.barrier() } else { world.all_gather(&x).map(drop) };
    assert_refused(
        either,
        call,
        &["rank 0 is in `all_gather`", &format!("rank 1 is in `barrier` ({}", file!())],
    );

    assert_refused(world.broadcast(&x, 9), call, &["root is rank 9"]);
    assert_refused(world.all_reduce(x.cast::<i64>(), Reduce::Mean), call, &["floats", "`i64`"]);
    assert_refused(world.all_reduce(x.gt(0), Reduce::Sum), call, &["`bool`"]);
    let kind_of_own = |kind| if is_odd { kind } else { ErrorKind::Distributed };
    assert_refused(world.all_gather(x.reshape([pick(6, 7)])), kind_of_own(shape), &["rank 1", "[7]"]);

    let mut wider = nn::Linear::<Auto>::new(2, pick(3, 4))?;
    assert_refused(world.broadcast_module(&mut wider), shape, &["rank 1 has `weight` as [4, 2]"]);
    assert_refused(world.backward(loss_of(&wider), &wider), shape, &["rank 1 has `weight` as [4, 2]"]);
    let deeper = (0..pick(1, 2)).map(|_| nn::Linear::<Auto>::new(2, 2)).collect::<Result<Vec<_>>>()?;
    let gradients = loss_of(&deeper[0])?.backward()?;
    assert_refused(
        world.average(&deeper, gradients),
        shape,
        &["0 has nothing more", "rank 1 has `1.weight`"],
    );

    situ::manual_seed(pick(0, 1) as u64);
    let mut model = nn::Linear::<Auto>::new(2, 2)?;
    let words = ["weights differ", "`weight`", "on rank 1", "broadcast_module"];
    // It stays an error for whoever tries again.
    (0..2).for_each(|_| assert_refused(world.backward(loss_of(&model), &model), call, &words));
    world.broadcast_module(&mut model)?;
    model.set_trainable_if(|name| !is_odd || name == "weight");
    assert_refused(
        world.backward(loss_of(&model), &model),
        shape,
        &["rank 1 has `bias` as [2] of `f32`, frozen"],
    );
    model.set_trainable(true);
    let loss = if is_odd { situ::no_grad(|| loss_of(&model)) } else { loss_of(&model) };
    assert_refused(
        world.backward(loss, &model),
        kind_of_own(ErrorKind::Autograd),
        &["rank 1", "no gradient"],
    );

    assert_eq!(world.backward(loss_of(&model), &model)?.get(&model.weight)?.to_vec()?, [1.0; 4]);
    Ok(())
}

#[test]
fn ranks_that_drift_apart_are_stopped_but_rounding_is_let_pass() -> Result<()> {
    fn steps_until_stopped<D: Device>(options: WorldOptions, drift: f64) -> Result<Option<usize>> {
        let (world, mut weight) = (World::<D>::join_with(options)?, Param::new(Tensor::<D>::ones([3])?));
        for step in 0..101 {
            if let Err(error) = world.backward(weight.sum_all(), &weight) {
                assert_mentions(error, &["weights differ", "on rank 1"]);
                return Ok(Some(step));
            }
            weight.set(weight.detach() + drift * world.rank() as f64)?;
        }
        Ok(None)
    }
    Job::on_cpu(2).passes(|| {
        let options = WorldOptions::new();
        assert_eq!(steps_until_stopped::<Cpu>(options, 1e-3)?, Some(1));
        assert_eq!(steps_until_stopped::<Auto>(options, 1e-3)?, Some(100));
        assert_eq!(steps_until_stopped::<Cpu>(options, 1e-7)?, None);
        assert_eq!(steps_until_stopped::<Cpu>(options.compare_weights(false), 1e-3)?, None);
        Ok(())
    })
}

#[test]
fn the_gradients_of_two_like_collectives_are_not_paired() -> Result<()> {
    Job::on_cpu(2).passes_in(|world| {
        let x = Tensor::<Auto>::ones([3])?.requires_grad();
        let alike = [world.all_gather(&x)?, world.all_gather(&x)?];
        let error = alike[world.rank()].sum_all()?.backward().map(drop).unwrap_err();
        assert_mentions(error, &["calls differ", "rank 1 is in the gradient of `all_gather`"]);
        Ok(())
    })
}

#[test]
fn a_call_of_the_other_world_is_refused() -> Result<()> {
    Job::on_gpus(2).passes_in(|on_gpus| {
        let on_cpu = World::<Cpu>::join()?;
        let outcome = match on_cpu.rank() {
            0 => on_cpu.all_gather(Tensor::<Cpu>::ones([3])).map(drop),
            _ => on_gpus.all_gather(Tensor::<Auto>::ones([3])).map(drop),
        };
        assert_refused(
            outcome,
            ErrorKind::InvalidArgument,
            &["rank 0 is in `all_gather` of a world on the CPU", "rank 1"],
        );
        Ok(())
    })
}

#[test]
fn a_model_that_one_rank_makes_anew_is_compared_at_once() -> Result<()> {
    Job::on_cpu(2).passes_in(|world| {
        let mut weight = Param::new(Tensor::<Auto>::ones([3])?);
        drop(world.backward(weight.sum_all(), &weight)?);
        if world.rank() == 1 {
            weight = Param::new(Tensor::zeros([3])?);
        }
        assert_refused(
            world.backward(weight.sum_all(), &weight),
            ErrorKind::InvalidArgument,
            &["weights differ"],
        );
        Ok(())
    })
}

#[test]
fn an_overflow_in_one_ranks_own_gradients_skips_no_step() -> Result<()> {
    Job::on_cpu(2).passes_in(|world| {
        let [shared, own] = [Tensor::<Auto>::ones([1])?, Tensor::zeros([1])?].map(Param::new);
        let mut scaler = optim::LossScaler::new();
        let loss = (&shared * 3.0 + (&own * [1.0, 1e38][world.rank()])?)?.sum_all()?;
        let gradients =
            scaler.unscale(world.backward(scaler.scale(&loss), &shared)?)?.expect("the mean is finite");
        assert_eq!(gradients.get(&shared)?.to_vec()?, [3.0]);
        assert_eq!(gradients.get(&own).is_ok(), world.rank() == 0);
        Ok(())
    })
}
