//! On the left of a tensor, a number is an `f64`.

use situ::prelude::*;

fn main() -> Result<()> {
    let (dt, x) = (0.1_f32, Tensor::<Cpu>::ones([4])?);
    println!("{}", (dt * &x)?);
    Ok(())
}
