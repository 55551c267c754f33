//! PyTorch's results, which `pytorch_models.py` and `pytorch_second_order.py` wrote.

use std::sync::LazyLock;

use serde_json::Value;
use situ::Element;
use situ::prelude::*;

pub fn case(name: &str) -> &'static Value {
    static FILES: LazyLock<[Value; 2]> = LazyLock::new(|| {
        let texts = [include_str!("reference.json"), include_str!("second_order.json")];
        texts.map(|text| serde_json::from_str(text).expect("the file is JSON"))
    });
    FILES.iter().find_map(|cases| cases.get(name)).expect("a file has this case")
}

pub fn numbers(list: &Value) -> Vec<f64> {
    serde_json::from_value(list.clone()).expect("it is a list of numbers")
}

pub fn entries(object: &Value) -> impl Iterator<Item = (&String, &Value)> {
    object.as_object().expect("it is an object").iter()
}

pub fn tensor<D: Device, E: Element>(stored: &Value) -> Result<Tensor<D, E>> {
    let shape: Vec<usize> = serde_json::from_value(stored["shape"].clone()).expect("it is a shape");
    Tensor::<Cpu, f64>::from_vec(numbers(&stored["values"]), shape)?.cast()?.to()
}
