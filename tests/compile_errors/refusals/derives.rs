//! Types that cannot be modules, or cannot move.

use situ::prelude::*;

#[derive(Module)]
struct NoDevice { // refused
    width: usize,
}

#[derive(ToDevice)]
struct TwoDevices<A: Device, B: Device> { // refused
    first: Tensor<A>,
    second: Tensor<B>,
}

#[derive(Module)]
union Overlay<D: Device> { // refused
    device: D,
}

#[derive(Module)]
struct Pinned<D: Device> {
    layer: nn::Linear<D>,
    table: Tensor<Cpu>, // refused
    #[module(skip)]
    allowed: Tensor<Cpu>,
}

#[derive(Module)]
struct Erased<D: Device> {
    layers: Vec<Box<dyn Module<D>>>, // refused
}

#[derive(Module)]
#[module(skip)] // refused
struct Misplaced<D: Device> {
    #[module(frozen)] // refused
    layer: nn::Linear<D>,
}

struct Plain<D: Device>(Tensor<D>);

#[derive(ToDevice)]
struct HoldsWhatCannotMove<D: Device> {
    inner: Plain<D>, // refused
}

#[derive(Module)]
#[module(no_move)]
struct HoldsWhatIsNoModule<D: Device> {
    inner: Plain<D>, // refused
}

#[derive(Module)]
struct HoldsWhatCannotBeCloned<D: Device> {
    layer: nn::Linear<D>,
    log: std::fs::File, // refused
}

#[derive(Module)]
struct Misnamed<D: Device> {
    first: Param<D>,
    #[module(rename = "first")]
    second: Param<D>, // refused
    #[module(rename = "")] // refused
    third: Param<D>,
    #[module(flatten, rename = "inner")] // refused
    fourth: nn::Linear<D>,
}

fn main() {}
