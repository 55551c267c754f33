//! An empty tensor takes no time, however vast its other axes are. Work in pieces along one of those would not end.

use situ::prelude::*;

use crate::support::on_every_device;

on_every_device!(a_product_of_integers, a_convolution, attention);

const VAST: usize = 1 << 56;

fn a_product_of_integers<D: Device>() -> Result<()> {
    let left = Tensor::<D, i64>::zeros([0, VAST])?;
    assert_eq!(left.matmul(Tensor::<D, i64>::ones([2])?.broadcast_to([VAST, 2]))?.shape(), [0, 2]);
    Ok(())
}

fn a_convolution<D: Device>() -> Result<()> {
    let images = Tensor::<D>::zeros([VAST, 0, 2, 2])?.requires_grad();
    let weight = Tensor::<D>::zeros([0, 0, 1, 1])?.requires_grad();
    let result = images.conv2d(&weight)?;
    assert_eq!(result.shape(), [VAST, 0, 2, 2]);
    let gradients = result.sum_all()?.backward()?;
    assert_eq!(
        [gradients.get(&images)?.shape(), gradients.get(&weight)?.shape()],
        [images.shape(), weight.shape()]
    );
    Ok(())
}

fn attention<D: Device>() -> Result<()> {
    let queries = Tensor::<D>::zeros([0, VAST, 2])?.requires_grad();
    let keys = Tensor::<D>::ones([3, 2])?.requires_grad();
    let result = queries.causal_attention(&keys, &keys)?;
    assert_eq!(result.shape(), [0, VAST, 2]);
    assert_eq!(result.sum_all()?.backward()?.get(&keys)?.to_vec()?, [0.0; 6]);

    let widthless = Tensor::<D>::zeros([VAST, 0])?;
    assert_eq!(widthless.attention(&widthless, &widthless)?.shape(), [VAST, 0]);
    Ok(())
}
