//! What the sweep's methods and layers are applied to.

use std::any::type_name;
use std::cell::OnceCell;

use situ::Element;
use situ::prelude::*;

use super::are_finite;
use crate::case::{Case, Inputs, permutations};

/// The shape and the layout of a first operand, and the axis that a method works along.
#[derive(Clone, Copy)]
pub struct Operand {
    name: &'static str,
    pub shape: &'static [usize],
    /// The axes from the outermost in memory to the innermost.
    order: &'static [usize],
    pub axis: usize,
    pub has_gradient: bool,
}

pub const ROWS: Operand = Operand::new("rows", &[1024, 1024], 1);
pub const COLUMNS: Operand = Operand::new("columns", &[1024, 1024], 0);
pub const TRANSPOSED: Operand = Operand { name: "transposed", order: &[1, 0], ..ROWS };
pub const SHORT_ROWS: Operand = Operand::new("short_rows", &[100_003, 10], 1);
pub const FEW_COLUMNS: Operand = Operand::new("few_columns", &[100_003, 10], 0);
pub const TRIPLES: Operand = Operand::new("triples", &[300_007, 3], 1);
pub const LONG_ROWS: Operand = Operand::new("long_rows", &[16, 50_257], 1);
pub const VECTOR: Operand = Operand::new("vector", &[1 << 20], 0);
pub const SMALL: Operand = Operand::new("small", &[32, 100], 1);
pub const IMAGES: Operand = Operand::new("images", &[8, 32, 64, 64], 1);
pub const CHANNELS_LAST: Operand = IMAGES.channels_last("channels_last");
pub const SMALL_IMAGES: Operand = Operand::new("small_images", &[16, 512, 7, 7], 1);
/// Photographs as a decoder leaves them.
pub const PHOTOS: Operand = Operand::new("", &[8, 3, 224, 224], 1).channels_last("photos");
/// What the first convolution of a ResNet gives.
pub const STEM: Operand = Operand::new("stem", &[16, 64, 112, 112], 1);
pub const HEADS: Operand = Operand::new("heads", &[4, 8, 256, 64], 3);

impl Operand {
    pub const fn new(name: &'static str, shape: &'static [usize], axis: usize) -> Self {
        Self {
            name,
            shape,
            order: [0, 1, 2, 3].as_slice().split_at(shape.len()).0,
            axis,
            has_gradient: false,
        }
    }

    pub const fn channels_last(self, name: &'static str) -> Self {
        Self { name, order: &[0, 2, 3, 1], ..self }
    }

    /// The same, for a row that also takes the gradient.
    pub const fn grad(self) -> Self {
        Self { has_gradient: true, ..self }
    }

    /// The name of a row.
    pub fn row<E>(self, method: &str) -> String {
        let row = format!("{method}.{}.{}", self.name, name_of::<E>());
        row.trim_end_matches(".f32").to_owned() + if self.has_gradient { ".grad" } else { "" }
    }

    /// How the peer is asked for a row.
    pub fn operation(self, method: &str) -> String {
        format!("sweep_{method} {} {}", self.axis, u8::from(self.has_gradient))
    }

    /// The case of the gradient of `function` at `x`. The upstream gradient is the last of its inputs.
    pub fn gradient(
        self,
        operation: String,
        mut inputs: Inputs,
        x: &Tensor<Auto>,
        function: impl Fn(&Tensor<Auto>) -> Result<Tensor<Auto>> + 'static,
    ) -> Result<Case> {
        let upstream = self.keep(&mut inputs, Tensor::randn(function(x)?.shape())?)?;
        // A leaf's gradient is made contiguous, which that of an activation is not. So the leaf is `x` as it lies.
        let [there, back] = permutations(self.order);
        let leaf = x.permute(there)?.requires_grad();
        let call = move || {
            Ok([function(&leaf.permute(&back)?)?.backward_with(&upstream)?.get(&leaf)?.permute(&back)?])
        };
        Ok(Case::new(operation, inputs, None, call, are_finite))
    }

    /// Adds `values` to the `inputs`, in this operand's layout if they have its rank.
    pub fn keep<E: Element>(self, inputs: &mut Inputs, values: Tensor<Auto, E>) -> Result<Tensor<Auto, E>> {
        if values.rank() == self.order.len() {
            inputs.in_order(&values, self.order)
        } else {
            Ok(inputs.keep(values))
        }
    }
}

/// That of an element type, without its path.
fn name_of<E>() -> &'static str {
    type_name::<E>().rsplit(':').next().unwrap_or_default()
}

/// What a first operand holds. For integers it is scaled up, and `bool`s say whether it is positive.
#[derive(Clone, Copy)]
pub enum Values {
    Normal,
    /// From 0.05 to 0.95.
    Shares,
    /// So near to 1 that a product of them all fits an `f32`.
    NearOne,
}

impl Values {
    pub fn draw<E: Element>(self, shape: &[usize]) -> Result<Tensor<Auto, E>> {
        let between = |low: f64, high: f64| Tensor::<Auto>::rand(shape)?.mul(high - low)? + low;
        let values = match self {
            Self::Normal => Tensor::randn(shape)?,
            Self::Shares => between(0.05, 0.95)?,
            Self::NearOne => between(0.999, 1.001)?,
        };
        match name_of::<E>() {
            "bool" => values.gt(0)?.cast(),
            "u8" => values.abs()?.mul(40)?.cast(),
            "i32" | "i64" => values.mul(100)?.cast(),
            _ => values.cast(),
        }
    }
}

/// What a method may take besides. Each is made when it is first asked for, so that the peer need not load the rest.
pub struct Others<E: Element> {
    operand: Operand,
    pub axis: isize,
    /// The size of that axis.
    pub len: usize,
    values: [OnceCell<Tensor<Auto, E>>; 4],
    ids: [OnceCell<Tensor<Auto, i64>>; 3],
    mask: OnceCell<Tensor<Auto, bool>>,
}

fn made<E: Element>(
    cell: &OnceCell<Tensor<Auto, E>>,
    make: impl FnOnce() -> Result<Tensor<Auto, E>>,
) -> &Tensor<Auto, E> {
    cell.get_or_init(|| make().expect("an operand of the sweep can be made"))
}

impl<E: Element> Others<E> {
    pub fn new(operand: Operand) -> Self {
        let (axis, len) = (operand.axis.cast_signed(), operand.shape[operand.axis]);
        Self {
            operand,
            axis,
            len,
            values: Default::default(),
            ids: Default::default(),
            mask: OnceCell::new(),
        }
    }

    /// Shares in the operand's shape and layout.
    pub fn y(&self) -> &Tensor<Auto, E> {
        made(&self.values[0], || {
            self.operand.keep(&mut Inputs::default(), Values::Shares.draw(self.operand.shape)?)
        })
    }

    /// A share for each position along the axis, in a shape that broadcasts to the operand's.
    pub fn scales(&self) -> &Tensor<Auto, E> {
        let after = self.operand.shape[self.operand.axis + 1..].iter().map(|_| 1);
        made(&self.values[1], || Values::Shares.draw(&Vec::from_iter([self.len].into_iter().chain(after))))
    }

    /// 1,024 values in rising order.
    pub fn ramp(&self) -> &Tensor<Auto, E> {
        made(&self.values[2], || Tensor::<Auto>::linspace(-3, 3, 1024)?.cast())
    }

    /// Filters or a factor. A method asks for only one `shape`.
    pub fn weight(&self, shape: &[usize]) -> &Tensor<Auto, E> {
        made(&self.values[3], || Values::Normal.draw(shape))
    }

    /// In the operand's shape. Each line along the axis is a permutation.
    pub fn ids(&self) -> &Tensor<Auto, i64> {
        const PRIME: usize = 389;
        let id = |at: &[usize]| (at.iter().sum::<usize>() + (PRIME - 1) * at[self.operand.axis]) % self.len;
        made(&self.ids[0], || Tensor::from_fn(self.operand.shape, |at| id(at) as i64))
    }

    /// As many positions along the axis as it has.
    pub fn picks(&self) -> &Tensor<Auto, i64> {
        made(&self.ids[1], || Tensor::randint(0..self.len as i64, [self.len]))
    }

    /// A position along the axis for each line.
    pub fn labels(&self) -> &Tensor<Auto, i64> {
        let (before, from) = self.operand.shape.split_at(self.operand.axis);
        made(&self.ids[2], || Tensor::randint(0..self.len as i64, [before, &from[1..]].concat()))
    }

    pub fn mask(&self) -> &Tensor<Auto, bool> {
        made(&self.mask, || Values::Normal.draw(self.operand.shape))
    }

    /// Adds them to the `inputs` in the order of `Others` in `benches/pytorch/methods.py`. One that was not made is empty.
    pub fn keep(&self, inputs: &mut Inputs) -> Result<()> {
        fn or_empty<E: Element>(cell: &OnceCell<Tensor<Auto, E>>) -> Result<Tensor<Auto, E>> {
            cell.get().cloned().map_or_else(|| Tensor::zeros([0]), Ok)
        }
        let [y, rest @ ..] = &self.values;
        _ = self.operand.keep(inputs, or_empty(y)?)?;
        for values in rest {
            _ = inputs.keep(or_empty(values)?);
        }
        for ids in &self.ids {
            _ = inputs.keep(or_empty(ids)?);
        }
        _ = inputs.keep(or_empty(&self.mask)?);
        Ok(())
    }
}
