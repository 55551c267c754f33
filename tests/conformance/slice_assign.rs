//! What writing to a slice does to the tensor's storage, its history and its other handles.

use situ::ErrorKind::{Autograd, IndexOutOfRange};
use situ::{Device, Result, Tensor, no_grad, s};

use crate::harness::{assert_close, assert_fails, vector};
use crate::support::on_every_device;

on_every_device!(
    clones_views_and_saved_tensors_keep_their_values,
    a_loop_fills_a_tensor_with_tracked_rows,
    without_gradients_a_leaf_stays_one_and_a_result_forgets_its_history,
    written_ids_are_checked_again,
);

fn clones_views_and_saved_tensors_keep_their_values<D: Device>() -> Result<()> {
    let (mut x, weight) = (Tensor::<D>::arange(4)?, Tensor::<D>::ones([4])?.requires_grad());
    let (view, loss) = (x.slice(s![1..;2])?, x.mul(&weight)?.sum_all()?);
    x.slice_assign(s![1..], 9)?;
    assert_eq!((x.to_vec()?, view.to_vec()?), (vec![0.0, 9.0, 9.0, 9.0], vec![1.0, 3.0]));
    assert_close(&loss.backward()?.get(&weight)?, &[0.0, 1.0, 2.0, 3.0]);
    Ok(())
}

fn a_loop_fills_a_tensor_with_tracked_rows<D: Device>() -> Result<()> {
    let (mut powers, x) = (Tensor::<D>::ones([4, 2])?, vector::<D, f32>(&[2.0, 3.0])?.requires_grad());
    for row in 1..4 {
        powers.slice_assign(s![row], powers.slice(s![row - 1])? * &x)?;
    }
    // 1 + 2x + 3x²
    assert_close(&powers.sum_all()?.backward()?.get(&x)?, &[17.0, 34.0]);
    Ok(())
}

fn without_gradients_a_leaf_stays_one_and_a_result_forgets_its_history<D: Device>() -> Result<()> {
    let mut leaf = Tensor::<D>::ones([2])?.requires_grad();
    let mut result = leaf.exp()?;
    no_grad(|| leaf.slice_assign(s![0], 3).and(result.slice_assign(s![0], 3)))?;
    assert_close(&leaf.mul(&leaf)?.sum_all()?.backward()?.get(&leaf)?, &[6.0, 2.0]);
    assert_fails(result.sum_all()?.backward(), Autograd, &[]);
    Ok(())
}

fn written_ids_are_checked_again<D: Device>() -> Result<()> {
    let (table, mut ids) = (Tensor::<D>::arange(3)?, Tensor::<D, i64>::arange(3)?);
    assert_fails(table.index_select(0, ids.scatter(0, ids.slice(s![..1]), 3)), IndexOutOfRange, &["index 3"]);
    let padded = ids.pad([(0, 1)], situ::Pad::Constant(-1.0));
    assert_fails(table.index_select(0, padded), IndexOutOfRange, &["index -1"]);
    assert_fails(table.index_select(0, (&ids - 2)? % 3), IndexOutOfRange, &["index -2"]);
    assert_fails(table.index_select(0, ids.searchsorted(5)), IndexOutOfRange, &["index 3"]);
    ids.slice_assign(s![1], 7)?;
    assert_fails(table.index_select(0, &ids), IndexOutOfRange, &["index 7"]);
    ids.slice_assign(s![1], 2)?;
    assert_eq!(table.index_select(0, &ids)?.to_vec()?, [0.0, 2.0, 2.0]);
    Ok(())
}
