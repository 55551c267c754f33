//! The variables of a formula are on one device.

use situ::prelude::*;

fn main() -> Result<()> {
    let x = Tensor::<Cuda<0>>::randn([4])?;
    let slope = Tensor::<Cpu>::ones([4])?;
    println!("{}", situ::fuse!(|x, slope| x.max(slope * x))?);
    Ok(())
}
