//! Rust lets no library add two `Result`s.

use situ::prelude::*;

fn main() -> Result<()> {
    let x = Tensor::<Cpu>::ones([4])?;
    println!("{}", ((&x * &x)? + &x * &x)?);
    Ok(())
}
