//! Where fields meet the rest of the library.

use situ::prelude::*;
use situ::{ErrorKind, Graph, Grid, Near, bf16, f16, mixed_precision};
use stand_in_control::StandIn;

use crate::harness::{assert_close, vector};
use crate::support::{on_every_device, report_skip};

on_every_device!(
    an_edge_travels_with_its_argument,
    results_may_be_a_tuple_of_any_kinds,
    a_number_is_a_near_but_no_grid,
    halves_compute_in_f32,
    a_slope_by_hand_is_used_in_a_stencil,
    a_branch_that_is_not_taken_adds_no_nan,
    a_parameter_that_is_read_twice_trains_under_recompute_and_in_a_graph,
    a_loop_too_long_to_write_out_has_its_gradient,
    what_cannot_be_indexed_is_an_error_at_the_callers_line,
);

#[device_fn(edge = zero)]
fn next(u: Near<1>) -> f32 {
    u[[1]]
}

#[device_fn(edge = wrap)]
fn difference(u: Near<1>) -> f32 {
    let same = u;
    next(same) - u[[0]]
}

#[device_fn(edge = reflect)]
fn heat(u: Near<2>, rate: f32) -> f32 {
    u[[0, 0]] + rate * (u[[-1, 0]] + u[[1, 0]] + u[[0, -1]] + u[[0, 1]] - 4.0 * u[[0, 0]])
}

#[device_fn(edge = clamp)]
fn pick(table: Grid<1>, i: i32) -> f32 {
    table[[i]]
}

fn an_edge_travels_with_its_argument<D: Device>() -> Result<()> {
    let u = vector::<D, f32>(&[1.0, 2.0, 4.0])?;
    assert_eq!(next::map(&u)?.to_vec()?, [2.0, 4.0, 0.0]);
    assert_eq!(difference::map(&u)?.to_vec()?, [1.0, 2.0, -3.0]);
    Ok(())
}

#[device_fn(edge = clamp)]
fn summit(u: Near<1>, is_counted: bool) -> (f32, bool, i32, f32) {
    const SIDES: [[i32; 1]; 2] = [[-1], [1]];
    let mut highest = u[[0]];
    for side in SIDES {
        highest = highest.max(u[side]);
    }
    (highest, is_counted && highest == u[[0]], u.position()[0], 2.0 * u[SIDES[0]])
}

fn results_may_be_a_tuple_of_any_kinds<D: Device>() -> Result<()> {
    let u = vector::<D, f32>(&[1.0, 5.0, 2.0, 3.0, 4.0])?.requires_grad();
    let (highest, is_summit, position, left) = summit::map(&u, vector(&[true, true, true, true, false])?)?;
    assert_eq!(highest.to_vec()?, [5.0, 5.0, 5.0, 4.0, 4.0]);
    assert_eq!(
        (is_summit.to_vec()?, position.to_vec()?),
        (vec![false, true, false, false, false], vec![0, 1, 2, 3, 4])
    );
    assert_eq!(left.sum_all()?.grad(&u)?.to_vec()?, [4.0, 2.0, 2.0, 2.0, 0.0]);
    assert_eq!((highest + left)?.sum_all()?.backward()?.get(&u)?.to_vec()?, [4.0, 5.0, 2.0, 2.0, 2.0]);
    Ok(())
}

#[device_fn(edge = zero)]
fn scaled_next(u: Near<1>, scale: f32) -> f32 {
    next(u) * scale
}

fn a_number_is_a_near_but_no_grid<D: Device>() -> Result<()> {
    assert_eq!(scaled_next::map(3.0, vector::<D, f32>(&[1.0, 2.0, 4.0])?)?.to_vec()?, [3.0, 6.0, 0.0]);
    assert_eq!(pick::map::<D, f32>(3.0, vector(&[0])?).unwrap_err().kind(), ErrorKind::Shape);
    Ok(())
}

fn halves_compute_in_f32<D: Device>() -> Result<()> {
    // The sum of the four neighbours is beyond `f16`.
    let u = Tensor::<D, f16>::full([3, 4], f16::from_f32(40_000.0))?.requires_grad();
    let y = heat::map(&u, 0.25)?;
    assert_eq!(y.to_vec()?, u.to_vec()?);
    assert_close(
        "the gradient",
        &[y.backward_with(y.ones_like()?)?.get(&u)?.sum_all()?.item()?.to_f32()],
        &[12.0],
        0.0,
    );

    let x = Tensor::<D>::from_slice(&[1.0, 2.0, 4.0], [1, 3])?.requires_grad();
    let y = mixed_precision::<bf16, _>(|| difference::map(x.matmul(Tensor::eye(3)?)?))?;
    assert_eq!(y.to_vec()?, [1.0, 2.0, -3.0]);
    assert_eq!(y.backward_with(x.detach())?.get(&x)?.to_vec()?, [3.0, -1.0, -2.0]);
    Ok(())
}

#[device_fn(gradient = one)]
fn rounded(x: f32) -> f32 {
    x.round()
}

#[device_fn]
fn one(_x: f32) -> f32 {
    1.0
}

#[device_fn(edge = zero)]
fn rounded_next(u: Near<1>) -> f32 {
    rounded(u[[1]]) + situ::math::detach(u[[0]])
}

fn a_slope_by_hand_is_used_in_a_stencil<D: Device>() -> Result<()> {
    let u = vector::<D, f32>(&[0.25, 1.25, 2.75])?.requires_grad();
    let y = rounded_next::map(&u)?;
    assert_eq!(y.to_vec()?, [1.25, 4.25, 2.75]);
    assert_eq!(y.sum_all()?.backward()?.get(&u)?.to_vec()?, [0.0, 1.0, 1.0]);
    Ok(())
}

#[device_fn(edge = zero)]
fn root_of_next(u: Near<1>) -> f32 {
    u[[1]].max(0.0).sqrt() + if u[[0]] > 0.0 { u[[0]].ln() } else { 0.0 }
}

fn a_branch_that_is_not_taken_adds_no_nan<D: Device>() -> Result<()> {
    let u = vector::<D, f32>(&[1.0, -4.0, 4.0])?.requires_grad();
    assert_eq!(root_of_next::map(&u)?.sum_all()?.backward()?.get(&u)?.to_vec()?, [1.0, 0.0, 0.5]);
    let error = situ::detect_nan(|| difference::map(vector::<D, f32>(&[f32::INFINITY; 2])?)).unwrap_err();
    assert!(error.to_string().starts_with("difference made a NaN"), "{error}");
    Ok(())
}

#[derive(Module)]
struct Table<D: Device> {
    entries: Param<D>,
}

fn a_parameter_that_is_read_twice_trains_under_recompute_and_in_a_graph<D: Device>() -> Result<()> {
    let mut model = Table { entries: Param::new(vector::<D, f32>(&[1.0, 2.0, 4.0])?) };
    let (mut optimizer, mut graph, ids) =
        (optim::Sgd::new(1.0), Graph::<D>::new(), vector::<D, i32>(&[0, 9, 2])?);
    for _ in 0..3 {
        graph.run(|| {
            let y = situ::recompute(&model, &ids, |model, ids| {
                pick::map(&model.entries, ids)? + next::map(&model.entries)
            })?;
            optimizer.step(&mut model, &y.sum_all()?.backward()?)
        })?;
    }
    assert_eq!(model.entries.to_vec()?, [1.0 - 3.0, 2.0 - 3.0, 4.0 - 9.0]);
    assert!(situ::no_grad(|| next::map(&model.entries))?.sum_all()?.backward().is_err());
    Ok(())
}

#[device_fn(edge = zero)]
fn weighted_sum(table: Grid<1>) -> f32 {
    let mut sum = 0.0;
    for i in 0..table.shape()[0] {
        sum += table[[i]] * i as f32;
    }
    sum
}

fn a_loop_too_long_to_write_out_has_its_gradient<D: Device>() -> Result<()> {
    let table = Tensor::<D>::ones([520])?.requires_grad();
    let sum = weighted_sum::map(&table)?;
    assert_eq!((sum.shape(), sum.item()?), (&[1][..], 519.0 * 520.0 / 2.0));
    assert_eq!(sum.backward()?.get(&table)?.to_vec()?, Vec::from_iter((0..520_u16).map(f32::from)));
    Ok(())
}

#[rustfmt::skip]
fn what_cannot_be_indexed_is_an_error_at_the_callers_line<D: Device>() -> Result<()> {
    let (row, vast) = (Tensor::<D>::ones([4])?, Tensor::<D>::ones([1])?.broadcast_to([1 << 31])?);
    for (result, line, cause) in [
        (heat::map(&row, 0.1), line!(), "heat: argument 0 is a `Near<2>`, which needs as many axes, but the shape is [4]"),
        (pick::map(&vast, 0), line!(), "whose `i32` indices do not reach all of [2147483648]"),
        (next::map(&vast), line!(), "whose `i32` indices do not reach all of [2147483648]"),
        (pick::map(row.reshape([2, 2]), Tensor::zeros([3, 1])), line!(), "[2, 1] and [3, 1] do not broadcast"),
    ] {
        let error = result.unwrap_err();
        assert!(error.to_string().contains(cause), "{error}");
        assert_eq!((error.kind(), error.location().line()), (ErrorKind::Shape, line));
    }
    Ok(())
}

#[test]
fn a_stencil_is_one_launch_each_way_and_a_look_up_one_forward() -> Result<()> {
    let Some(stand_in) = StandIn::find() else {
        report_skip("only the stand-in driver counts launches; run it under tests/with-cuda");
        return Ok(());
    };
    let (u, upstream) = (Tensor::<Cuda<0>>::ones([8, 40])?.requires_grad(), Tensor::rand([8, 40])?);
    let (y, forward) = stand_in.count(|| heat::map(&u, 0.1));
    let (gradients, backward) = stand_in.count(|| y?.backward_with(&upstream));
    let ids = Tensor::zeros([8, 3])?;
    let (picked, look_up) = stand_in.count(|| pick::map(&u, &ids));
    assert_eq!((gradients?.get(&u)?.shape(), picked?.shape()), (u.shape(), ids.shape()));
    assert_eq!([forward, backward, look_up].map(|calls| (calls.launches, calls.bytes_moved)), [(1, 0); 3]);
    Ok(())
}

#[test]
fn the_cuda_source_is_one_kernel_and_needs_no_gpu() {
    for source in [heat::cuda_source(), weighted_sum::cuda_source()] {
        assert_eq!(source.matches("KERNEL situ_").count(), 1, "{source}");
    }
}
