//! A list from `parameters` has no element types, and is no module.

use situ::prelude::*;

fn main() -> Result<()> {
    let model = nn::Linear::<Cpu>::new(4, 2)?;
    let chosen = model.parameters().into_iter().filter(|param| param.name() == "weight");
    let mut chosen: Vec<_> = chosen.collect();
    optim::Sgd::<Cpu>::new(0.1).step(&mut chosen, &model.weight.sum_all()?.backward()?)?;
    Ok(())
}
