//! PyTorch's state dicts and results, which `pytorch_ports.py` wrote.

use std::sync::LazyLock;

use situ::io::Archive;
use situ::prelude::*;

use crate::checks::{assert_close, values};

const PATH: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/models/ports.safetensors");
static FILE: LazyLock<Archive> = LazyLock::new(|| Archive::open(PATH).expect("the file is sound"));

/// One case of the file, by its name.
#[derive(Clone, Copy)]
pub struct Port(pub &'static str);

impl Port {
    /// Loads PyTorch's state strictly, which checks the names and layouts too.
    pub fn load<D: Device>(self, model: &mut impl Module<D>) -> Result<()> {
        let prefix = format!("{}/state.", self.0);
        model.load_with(PATH, |name| name.strip_prefix(&prefix).map(str::to_owned))
    }

    pub fn get<D: Device>(self, key: &str) -> Result<Tensor<D>> {
        FILE.get(&format!("{}/{key}", self.0))?.to()
    }

    /// What follows `prefix` in its keys.
    fn keys(self, prefix: &str) -> Vec<String> {
        let prefix = format!("{}/{prefix}.", self.0);
        FILE.names().iter().filter_map(|name| Some(name.strip_prefix(&prefix)?.to_owned())).collect()
    }

    #[track_caller]
    pub fn assert_has<D: Device>(self, key: &str, found: &Tensor<D>, tolerance: f64) -> Result<()> {
        let (what, expected) = (format!("{}/{key}", self.0), self.get::<Cpu>(key)?);
        assert_eq!(found.shape(), expected.shape(), "{what}");
        assert_close(&what, &values(found)?, &values(&expected)?, tolerance);
        Ok(())
    }

    /// Loads `layer`, and compares its outputs, its buffers, and its first and second derivatives. The first
    /// are also compared in mixed precision.
    pub fn check<D: Device, M: Module<D>>(
        self,
        mut layer: M,
        forward: impl Fn(&M, &[Tensor<D>]) -> Result<Vec<Tensor<D>>>,
    ) -> Result<()> {
        self.load(&mut layer)?;
        self.check_loaded(&layer, &|inputs| forward(&layer, inputs))
    }

    fn check_loaded<D: Device>(self, layer: &dyn Module<D>, forward: &Passes<'_, D>) -> Result<()> {
        let mut names: Vec<_> = self.keys("input").iter().map(|number| format!("input.{number}")).collect();
        let inputs =
            names.iter().map(|name| Ok(self.get(name)?.requires_grad())).collect::<Result<Vec<_>>>()?;
        let mut tracked = inputs.clone();
        for param in layer.parameters() {
            names.push(param.name().to_owned());
            tracked.extend(param.typed::<f32>().map(|param| (*param).clone()));
        }
        let loss = |tolerance| {
            let (outputs, mut loss) = (forward(&inputs)?, Tensor::<D>::scalar(0.0)?);
            assert_eq!(outputs.len(), self.keys("output").len());
            for (i, output) in outputs.iter().enumerate() {
                self.assert_has(&format!("output.{i}"), output, tolerance)?;
                loss = (loss + output.mul(self.get::<D>(&format!("upstream.{i}")))?.sum_all())?;
            }
            Result::<_>::Ok(loss)
        };

        let plain = loss(1e-5)?.backward()?;
        let state = layer.state_dict();
        for name in self.keys("buffer") {
            let buffer = state.get::<f32>(&name).or_else(|_| state.get::<i64>(&name)?.cast())?;
            self.assert_has(&format!("buffer.{name}"), &buffer, 1e-5)?;
        }
        let rough = situ::mixed_precision::<situ::f16, _>(|| loss(1e-2))?.backward()?;
        let (first, mut squares) = (loss(1e-5)?.backward_tracked()?, Tensor::<D>::scalar(0.0)?);
        for (name, tensor) in names.iter().zip(&tracked) {
            self.assert_has(&format!("first.{name}"), &plain.get(tensor)?, 1e-5)?;
            self.assert_has(&format!("first.{name}"), &rough.get(tensor)?, 2e-2)?;
            let slope = first.get(tensor)?;
            // The second term gives a gradient of zero to what the slopes do not depend on.
            squares = squares.add(slope.mul(&slope)?.add(tensor * 0.0)?.sum_all())?;
        }
        let second = (squares / 2.0)?.backward()?;
        let compare = |(name, tensor)| self.assert_has(&format!("second.{name}"), &second.get(tensor)?, 1e-4);
        names.iter().zip(&tracked).try_for_each(compare)
    }
}

/// From a layer's inputs to its outputs.
type Passes<'a, D> = dyn Fn(&[Tensor<D>]) -> Result<Vec<Tensor<D>>> + 'a;
