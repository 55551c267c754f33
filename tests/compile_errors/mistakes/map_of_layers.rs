//! A hash map is no module.

use situ::prelude::*;

fn main() -> Result<()> {
    let layer = nn::Linear::<Cpu>::new(4, 2)?;
    let gradients = layer.weight.sum_all()?.backward()?;
    let mut layers = std::collections::HashMap::from([("first", layer)]);
    optim::Sgd::<Cpu>::new(0.1).step(&mut layers, &gradients)?;
    Ok(())
}
