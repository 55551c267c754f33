//! Contracts that cannot be meant.

use situ::prelude::*;

#[device_fn(shapes)] // refused
fn without_shapes<D: Device>(x: &Tensor<D>) -> Result<Tensor<D>> {
    x.relu()
}

#[device_fn(shapes(x: [n]))] // refused
fn with_a_colon<D: Device>(x: &Tensor<D>) -> Result<Tensor<D>> {
    x.reshape([n])
}

#[device_fn(shapes(y = [n]))] // refused
fn of_no_parameter<D: Device>(x: &Tensor<D>) -> Result<Tensor<D>> {
    x.reshape([n])
}

#[device_fn(shapes(x = [n], x = [m]))] // refused
fn twice<D: Device>(x: &Tensor<D>) -> Result<Tensor<D>> {
    x.relu()
}

#[device_fn(shapes(x = n))] // refused
fn without_brackets<D: Device>(x: &Tensor<D>) -> Result<Tensor<D>> {
    x.relu()
}

#[device_fn(shapes(x = [.., n, ..]))] // refused
fn with_two_rests<D: Device>(x: &Tensor<D>) -> Result<Tensor<D>> {
    x.relu()
}

#[device_fn(shapes(x = [1..4]))] // refused
fn with_a_range<D: Device>(x: &Tensor<D>) -> Result<Tensor<D>> {
    x.relu()
}

#[device_fn(shapes(x = [-1]))] // refused
fn with_a_negative_size<D: Device>(x: &Tensor<D>) -> Result<Tensor<D>> {
    x.relu()
}

#[device_fn(shapes(x = [2 * n]))] // refused
fn with_an_unbound_name<D: Device>(x: &Tensor<D>) -> Result<Tensor<D>> {
    x.reshape([n, 2])
}

#[device_fn(shapes(x = [n], return = [m]))] // refused
fn with_a_name_only_in_the_result<D: Device>(x: &Tensor<D>) -> Result<Tensor<D>> {
    x.relu()
}

#[device_fn(shapes(x = [x]))] // refused
fn with_a_name_that_is_a_tensor<D: Device>(x: &Tensor<D>) -> Result<Tensor<D>> {
    x.relu()
}

#[device_fn(shapes(count = [n]))] // refused
fn of_a_number<D: Device>(x: &Tensor<D>, count: usize) -> Result<Tensor<D>> {
    x.relu()
}

#[device_fn(shapes(model = [n]))] // refused
fn of_a_model<D: Device>(model: &nn::Linear<D>) -> Result<Tensor<D>> {
    model.weight.relu()
}

#[device_fn(shapes(mask = [n]))] // refused
fn with_a_name_that_may_be_absent<D: Device>(x: &Tensor<D>, mask: Option<&Tensor<D>>) -> Result<Tensor<D>> {
    x.relu()
}

#[device_fn(shapes(return = ([_], [_])))] // refused
fn with_a_tuple_for_a_tensor<D: Device>(x: &Tensor<D>) -> Result<Tensor<D>> {
    x.relu()
}

#[device_fn(shapes(x = [n]))]
fn that_cannot_fail<D: Device>(x: &Tensor<D>) -> usize { // refused
    n
}

#[device_fn(shapes(x = [n]))] // refused
fn of_elements(x: f32) -> f32 {
    x
}

fn main() -> Result<()> {
    twice::on::<Auto>(&Tensor::ones([2])?).map(drop)
}
