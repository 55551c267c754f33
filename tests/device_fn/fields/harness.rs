//! One body as a `#[device_fn]` and as a plain function of `f64`, and the comparison of the two.

use situ::prelude::*;
use situ::{Float, s};

use super::reference::{Array, Site, indices};
use crate::harness::{Random, STEP, assert_close};

/// The tensors `u`, `g` and `a`, and then `n` as a tensor or, without one, as the number 2.
pub type Map<D, E> = fn([&Tensor<D, E>; 3], Option<&Tensor<D, i32>>) -> Result<Tensor<D, E>>;

pub struct Body<D> {
    pub name: &'static str,
    pub edge: &'static str,
    pub grid_rank: usize,
    pub plain: fn(Site<'_>, Site<'_>, f64, i32) -> f64,
    pub single: Map<D, f32>,
    pub double: Map<D, f64>,
}

/// Defines functions of `(u: Near<_>, g: Grid<_>, a: f32, n: i32)` in both ways, and `all` to list them.
macro_rules! twins {
    ($(#[edge = $edge:ident] fn $name:ident($u:ident: Near<$near:literal>, $g:ident: Grid<$grid:literal>, $a:ident, $n:ident) $body:block)*) => {
        $(
            #[situ::device_fn(edge = $edge)]
            #[allow(unused, clippy::all, reason = "a body need not use all that it is given")]
            fn $name($u: situ::Near<$near>, $g: situ::Grid<$grid>, $a: f32, $n: i32) -> f32 $body
        )*

        #[allow(unused, non_camel_case_types, clippy::all, reason = "the same text computes in `f64` here")]
        mod plain {
            use crate::fields::reference::{Grid, Near};

            type f32 = f64;
            $(pub fn $name($u: Near<'_, $near>, $g: Grid<'_, $grid>, $a: f32, $n: i32) -> f32 $body)*
        }

        pub fn all<D: situ::Device>() -> Vec<crate::fields::harness::Body<D>> {
            use crate::fields::reference::{Grid, Near};
            vec![$(crate::fields::harness::Body {
                name: stringify!($name),
                edge: stringify!($edge),
                grid_rank: $grid,
                plain: |u, g, a, n| plain::$name(Near(u), Grid(g), a, n),
                single: |[u, g, a], n| n.map_or_else(|| $name::map(u, g, a, 2), |n| $name::map(u, g, a, n)),
                double: |[u, g, a], n| n.map_or_else(|| $name::map(u, g, a, 2), |n| $name::map(u, g, a, n)),
            }),*]
        }
    };
}
pub(crate) use twins;

/// The operands of a check.
#[derive(Clone, Copy, Debug)]
pub struct Trial {
    /// That of the result, to which the others broadcast.
    pub shape: &'static [usize],
    pub u: &'static [usize],
    pub a: &'static [usize],
    /// The first axes of `g`, which are 1 where there are too few, and the last sizes of which its indexed axes are the end.
    pub leading: &'static [usize],
    pub indexed: [usize; 3],
    pub has_views: bool,
    pub has_tensor_of_n: bool,
}

impl Trial {
    pub const fn of(shape: &'static [usize]) -> Self {
        Self {
            shape,
            u: shape,
            a: shape,
            leading: &[],
            indexed: [2, 3, 4],
            has_views: false,
            has_tensor_of_n: false,
        }
    }

    fn shapes(&self, grid_rank: usize) -> [Vec<usize>; 3] {
        let leading =
            self.leading.iter().copied().chain(std::iter::repeat(1)).take(self.shape.len() - grid_rank);
        [
            self.u.to_vec(),
            leading.chain(self.indexed[3 - grid_rank..].iter().copied()).collect(),
            self.a.to_vec(),
        ]
    }

    /// A tracked tensor. A view is every second element of another, with its axes reversed.
    fn tensor<D: Device, E: Float>(&self, array: &Array) -> Result<Tensor<D, E>> {
        let mut tensor = Tensor::<D, f64>::from_slice(&array.values, &array.shape)?.cast::<E>()?;
        if self.has_views && tensor.rank() > 0 {
            let reversed = Vec::from_iter((0..tensor.rank() as isize).rev());
            tensor =
                tensor.permute(&reversed)?.repeat_interleave(2, 0)?.slice(s![1..;2])?.permute(&reversed)?;
        }
        Ok(tensor.requires_grad())
    }

    fn tensors<D: Device, E: Float>(&self, [u, g, a]: &[Array; 3]) -> Result<[Tensor<D, E>; 3]> {
        Ok([self.tensor(u)?, self.tensor(g)?, self.tensor(a)?])
    }
}

/// How far a check goes.
#[derive(Clone, Copy, PartialEq)]
pub enum Order {
    First,
    Second,
}

impl<D: Device> Body<D> {
    fn expected(&self, shape: &[usize], [u, g, a]: &[Array; 3], n: &[i32]) -> Vec<f64> {
        let element = |(index, &n): (Vec<usize>, _)| {
            let site = |array| Site { array, edge: self.edge, shape, index: &index };
            (self.plain)(site(u), site(g), *a.at(&index), n)
        };
        indices(shape).zip(n.iter().cycle()).map(element).collect()
    }

    /// Checks its values in `f64` against the plain function, and its derivatives along random directions against
    /// differences. `f32` must come close to that, if the function `is_continuous`.
    pub fn check(&self, trial: Trial, order: Order, is_continuous: bool) -> Result<()> {
        let (what, mut random) = (format!("{} in {trial:?}", self.name), Random(7));
        let mut draw = || trial.shapes(self.grid_rank).map(|shape| Array::random(&shape, &mut random));
        let (inputs, directions) = (draw(), draw());
        let weights = Array::random(trial.shape, &mut random);
        let n: Vec<_> = weights
            .values
            .iter()
            .map(|_| if trial.has_tensor_of_n { random.below(9) as i32 - 3 } else { 2 })
            .collect();
        let integers = trial.has_tensor_of_n.then(|| Tensor::from_slice(&n, trial.shape)).transpose()?;
        let moved = |input: usize, step: f64| {
            std::array::from_fn(|own| {
                inputs[own].moved(&directions[own], if own == input { step } else { 0.0 })
            })
        };
        let run = |inputs: &[Array; 3]| -> Result<_> {
            let tensors = trial.tensors::<D, f64>(inputs)?;
            let result = (self.double)(tensors.each_ref(), integers.as_ref())?;
            Ok((result.mul(Tensor::from_slice(&weights.values, trial.shape)?)?.sum_all()?, result, tensors))
        };

        let (total, result, tensors) = run(&inputs)?;
        assert_eq!(result.shape(), trial.shape, "{what}");
        assert_close(&what, &result.to_vec()?, &self.expected(trial.shape, &inputs, &n), 1e-12);
        let gradients = total.backward()?;
        for (input, tensor) in tensors.iter().enumerate() {
            let at = |step| weights.dot(&self.expected(trial.shape, &moved(input, step), &n));
            let slope = directions[input].dot(&gradients.get(tensor)?.to_vec()?);
            assert_close(
                &format!("gradient {input} of {what}"),
                &[slope],
                &[(at(STEP) - at(-STEP)) / (2.0 * STEP)],
                1e-5,
            );
        }

        if is_continuous {
            let singles = trial.tensors::<D, f32>(&inputs)?;
            let single = (self.single)(singles.each_ref(), integers.as_ref())?;
            assert_close(&format!("{what} in f32"), &single.to_vec()?, &result.to_vec()?, 1e-4);
            let found = single.backward_with(trial.tensor::<D, f32>(&weights)?.detach())?;
            for (single, double) in singles.iter().zip(&tensors) {
                let (found, expected) = (found.get(single)?.to_vec()?, gradients.get(double)?.to_vec()?);
                assert_close(&format!("a gradient of {what} in f32"), &found, &expected, 2e-3);
            }
        }

        // The square makes upstream a function of the inputs, so that a linear body has a second derivative too.
        let steepness = |inputs: &[Array; 3]| -> Result<_> {
            let (total, _, tensors) = run(inputs)?;
            let (gradients, mut sum) = (total.pow(2)?.backward_tracked()?, Tensor::<D, f64>::zeros([])?);
            for (tensor, direction) in tensors
                .iter()
                .zip(&inputs.each_ref().map(|input| Array::random(&input.shape, &mut Random(9))))
            {
                sum = (sum
                    + gradients.get(tensor)?.mul(trial.tensor::<D, f64>(direction)?.detach())?.sum_all())?;
            }
            Ok((sum, tensors))
        };
        if order == Order::Second {
            let (sum, tensors) = steepness(&inputs)?;
            let second = sum.backward()?;
            for (input, tensor) in tensors.iter().enumerate() {
                let at = |step| steepness(&moved(input, step))?.0.item();
                let (found, estimate) =
                    (second.get(tensor)?.to_vec()?, (at(STEP)? - at(-STEP)?) / (2.0 * STEP));
                assert_close(
                    &format!("second derivative {input} of {what}"),
                    &[directions[input].dot(&found)],
                    &[estimate],
                    1e-4,
                );
            }
        }
        Ok(())
    }
}
