//! What a strict load takes, and what it costs.

use situ::ErrorKind::Format;
use situ::options::EmbeddingOptions;
use situ::prelude::*;
use situ::{StateDict, bf16};

use crate::checks::{all_values, assert_fails};
use crate::support::on_every_device;
use crate::support::process::alone;

on_every_device!(
    batch_norm_loads_its_counter_however_pytorch_stored_it,
    without_init_draws_nothing,
    a_load_holds_the_old_weights_and_the_new_and_no_more,
);

const COUNTER: &str = "0.num_batches_tracked";

fn batch_norm_loads_its_counter_however_pytorch_stored_it<D: Device>() -> Result<()> {
    let mut model = [nn::BatchNorm2d::<D>::new(1)?];
    let mut state = model.state_dict();
    let mut counter_after = |state: &StateDict<D>| {
        model.load_state_dict(state).and_then(|()| model[0].num_batches_tracked.get().item())
    };
    state.insert(COUNTER, Tensor::<D, i64>::full([1], 3)?);
    assert_eq!(counter_after(&state)?, 3);
    state.insert(COUNTER, Tensor::<D, f32>::scalar(4.0)?);
    assert_eq!(counter_after(&state)?, 4);
    state.remove(COUNTER);
    state.insert("0.weight", Tensor::<D, i32>::full([1], 7)?);
    assert_eq!((counter_after(&state)?, model[0].weight.item()?), (4, 7.0));

    state.insert(COUNTER, Tensor::<D, f32>::scalar(4.5)?);
    assert_fails(model.load_state_dict(&state), Format, "`i64` cannot hold");
    state.remove("0.running_var");
    assert_fails(model.load_state_dict(&state), Format, "lacks `0.running_var`");
    Ok(())
}

fn without_init_draws_nothing<D: Device>() -> Result<()> {
    let generator = situ::random_state();
    let mut model = situ::without_init(|| -> Result<_> {
        let table = nn::Embedding::<D, bf16>::with(2, 1, EmbeddingOptions::new().padding_idx(0))?;
        let own = Param::new(Tensor::<D>::randn([2])?.mul(0.02)?);
        Ok((
            nn::Linear::<D>::new(2, 1)?,
            nn::Conv2d::<D>::new(1, 1, 1)?,
            table,
            own,
            nn::LayerNorm::<D>::new(1)?,
        ))
    })?;
    assert_eq!(all_values(&model.state_dict())?, [[0.0; 9].as_slice(), &[1.0, 0.0]].concat());
    assert_eq!(situ::random_state(), generator);

    // The zeros are parameters like any others, even if nothing is loaded.
    let gradients = model.0.forward(Tensor::<D>::from_slice(&[1.0, 2.0], [2]))?.backward()?;
    optim::Sgd::new(1.0).step(&mut model, &gradients)?;
    assert_eq!(model.0.weight.to_vec()?, [-1.0, -2.0]);
    Ok(())
}

fn a_load_holds_the_old_weights_and_the_new_and_no_more<D: Device>() -> Result<()> {
    const WIDTH: usize = 1536;
    const SIZE: usize = 4 * WIDTH * (WIDTH + 1);
    const LITTLE: usize = SIZE / 4;
    alone(&[], || {
        let folder = tempfile::tempdir()?;
        let (path, misfit) = (folder.path().join("halves"), folder.path().join("misfit"));
        nn::Linear::<Cpu, bf16>::new(WIDTH, WIDTH)?.save(&path)?;
        nn::Linear::<Cpu>::new(1, 1)?.save(&misfit)?;
        let expected = StateDict::<Cpu>::load(&path)?.get::<f32>("weight")?.to_vec()?;
        D::reset_peak_memory()?;

        let mut model = situ::without_init(|| nn::Linear::<D>::new(WIDTH, WIDTH))?;
        for copies in [1, 2] {
            model.load(&path)?;
            let memory = D::memory()?;
            assert!(memory.peak < copies * SIZE + LITTLE && memory.reserved < SIZE + LITTLE, "{memory}");
        }
        assert!(model.load(&misfit).is_err());
        assert!(model.weight.to_vec()? == expected);
        Ok(())
    })
}

#[test]
fn drawing_weights_takes_no_more_than_their_size() -> Result<()> {
    alone(&[], || {
        let layer = nn::Linear::<Cpu>::new(512, 512)?;
        assert_eq!(Cpu::memory()?.peak, 4 * layer.parameter_count());
        Ok(())
    })
}

#[test]
fn a_state_dict_keeps_its_order_through_removals() -> Result<()> {
    let (mut state, value) = (StateDict::<Cpu>::new(), Tensor::<Cpu>::scalar(1.0)?);
    for name in ["d", "b", "c", "a", "b"] {
        state.insert(name, &value);
    }
    assert!(state.remove("d") && state.remove("c"));
    state.insert("d", &value);
    assert_eq!(state.names(), ["b", "a", "d"]);
    Ok(())
}
