//! What `fuse!` does not take.

use situ::fuse;
use situ::prelude::*;

fn main() -> Result<()> {
    let (x, scale, count) = (Tensor::<Cpu>::ones([2])?, 2.0, 3);
    _ = fuse!(x * scale)?; // refused
    _ = fuse!(|| 1.0)?; // refused
    _ = fuse!(move |x| x)?; // refused
    _ = fuse!(|(x, scale)| x * scale)?; // refused
    _ = fuse!(|x| x * scale + scale)?; // refused
    _ = fuse!(|x, missing| x * missing)?; // refused
    _ = fuse!(|x: situ::Near<1>| x[[0]])?; // refused
    _ = fuse!(|x| x.to_bits() as f32)?; // refused
    _ = fuse!(|x, count: i32| x * count)?; // refused
    _ = fuse!(|x, scale| x * scale)?;
    Ok(())
}
