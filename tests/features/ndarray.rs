//! Conversions to and from the arrays of `ndarray`.

use ndarray::{Array0, Array2, Array3, ArrayD, arr0, array, s};
use situ::ErrorKind;
use situ::prelude::*;

#[test]
fn an_array_becomes_a_tensor_whatever_its_strides() -> Result<()> {
    let array = array![[1_i64, 2, 3], [4, 5, 6]];
    for (view, shape, values) in [
        (array.view(), [2, 3], &[1, 2, 3, 4, 5, 6][..]),
        (array.t(), [3, 2], &[1, 4, 2, 5, 3, 6]),
        (array.slice(s![..;-1, 1..]), [2, 2], &[5, 6, 2, 3]),
        (array.slice(s![..0, ..]), [0, 3], &[]),
    ] {
        let tensor = Tensor::try_from(view)?;
        assert_eq!((tensor.shape(), &tensor.to_vec()?[..]), (&shape[..], values));
    }
    assert_eq!(Tensor::try_from(&arr0(true))?.shape(), [0; 0]);
    Ok(())
}

#[test]
fn a_tensor_becomes_an_array_of_its_rank() -> Result<()> {
    let tensor = Tensor::<Cpu>::arange(6)?.reshape([2, 3])?.requires_grad().transpose(0, 1)?;
    let expected = array![[0.0, 3.0], [1.0, 4.0], [2.0, 5.0]];
    assert_eq!(Array2::try_from(&tensor)?, expected);
    assert_eq!(ArrayD::try_from(&tensor)?, expected.into_dyn());
    assert_eq!(Array0::try_from(tensor.sum_all()?)?, arr0(15.0));

    let error = Array3::try_from(tensor).unwrap_err();
    assert_eq!((error.kind(), error.location().line()), (ErrorKind::Shape, line!() - 1));
    assert!(error.to_string().contains("3 axes cannot have the shape [3, 2]"), "{error}");
    Ok(())
}
