//! Steps that make, view, combine, reduce and index tensors.

use situ::options::MultinomialOptions;
use situ::prelude::*;
use situ::{Element, Float, Integer, Numeric, bf16, f16};

use super::sequence::{Array, Sequence, call, one_of, readable, resized, size_at};

#[device_fn]
fn blend(x: f32, y: f32, is_swapped: bool, shift: i64) -> (f32, f32) {
    let z = x + (shift % 3) as f32;
    if is_swapped { (y, z.abs()) } else { (z * y, y) }
}

#[device_fn]
fn centre(x: Row, weight: Row, shift: f32) -> (Row, f32) {
    let mean = (x * weight).mean();
    (x - mean + shift, x.max())
}

impl Sequence {
    pub fn make<F: Float, I: Integer>(&mut self) -> Result<()> {
        let (shape, size) = (self.draw.shape(), self.draw.size());
        if self.draw.one_in(3) {
            let ends = Tensor::<Cpu, i64>::from_vec(vec![self.draw.integer(), self.draw.integer()], [2])?;
            let ends = ends.cast::<I>()?.to_vec()?;
            let (open, closed, all) = (ends[0]..ends[1], ends[0]..=ends[1], ..);
            let made = one_of!(self;
                call!(self, Array::<I>::randint: open, shape),
                call!(self, Array::<I>::randint: closed, shape),
                call!(self, Array::<I>::randint: all, shape),
                call!(self, Array::<I>::arange: size),
                call!(self, Array::<I>::eye: size),
            );
            return self.keep(made?);
        }
        let values = vec![F::default(); self.draw.below(9)];
        let made = one_of!(self;
            call!(self, Array::<F>::zeros: shape),
            call!(self, Array::<F>::ones: shape),
            call!(self, Array::<F>::rand: shape),
            call!(self, Array::<F>::randn: shape),
            call!(self, Array::<F>::arange: size),
            {
                let (start, end) = (self.draw.fraction(), self.draw.fraction());
                call!(self, Array::<F>::linspace: start, end, size)
            },
            call!(self, Array::<F>::eye: size),
            call!(self, Array::<F>::from_vec: values, shape),
        );
        let made = self.track(&made?);
        self.keep(made)
    }

    pub fn view<E: Element>(&mut self) -> Result<()> {
        let x = self.subject::<E>()?;
        let ((axis, index), (other, _)) = (self.draw.axis(x.rank()), self.draw.axis(x.rank()));
        let size = size_at(x.shape(), index);
        let view = one_of!(self;
            {
                let order = self.draw.permutation(x.rank());
                let mut shape: Vec<_> = order.into_iter().map(|axis| x.shape()[axis]).collect();
                if x.is_empty() {
                    shape = [self.draw.shape(), vec![0]].concat();
                }
                let shape = self.draw.shape_or(&shape);
                call!(self, x.reshape(shape))
            },
            {
                let order = self.draw.permutation(x.rank());
                let axes: Vec<_> = self.draw.shape_or(&order).into_iter().map(usize::cast_signed).collect();
                call!(self, x.permute(axes))
            },
            {
                let start = self.draw.below(size.saturating_add(1));
                let len = self.draw.below((size - start).min(200) + 1);
                let (start, len) = (self.draw.size_or(start), self.draw.size_or(len));
                call!(self, x.narrow(axis, start, len))
            },
            {
                let shape = self.draw.around(x.shape());
                let shape = self.draw.shape_or(&shape);
                call!(self, x.broadcast_to(shape))
            },
            {
                let count = self.draw.size_up_to(4);
                call!(self, x.chunk(count, axis)).map(|mut parts| parts.swap_remove(self.draw.below(parts.len())))
            },
            call!(self, x.chunks::<2>(axis)).map(|[_, second]| second),
            call!(self, x.flatten(axis, other)),
            call!(self, x.transpose(axis, other)),
            call!(self, x.squeeze(axis)),
            call!(self, x.unsqueeze(axis)),
            call!(self, x.contiguous()),
        );
        self.keep_any(view?)
    }

    pub fn join<E: Element>(&mut self) -> Result<()> {
        let mut x = self.subject::<E>()?;
        let (axis, index) = self.draw.axis(x.rank());
        let size = size_at(x.shape(), index);
        let len = if self.draw.one_in(2) { size } else { self.draw.below(size.min(200) + 1) };
        let other = self.operand::<E>(&resized(x.shape(), index, len))?;
        let parts = &[&x, &other, &x][..self.draw.one_of(&[0, 1, 2, 2, 2, 3, 3, 3])];
        let joined = one_of!(self;
            call!(self, Array::<E>::concat: parts, axis),
            call!(self, Array::<E>::stack: parts, axis),
            {
                let start = self.draw.below((size - len).saturating_add(1));
                let start = self.draw.size_or(start);
                call!(self, x.assign(axis, start, other)).map(|()| x)
            },
        );
        self.keep_any(joined?)
    }

    pub fn convert<E: Element>(&mut self) -> Result<()> {
        let x = self.subject::<E>()?;
        let (axis, _) = self.draw.axis(x.rank());
        macro_rules! cast {
            ($($type:tt),*) => {
                one_of!(self; $(call!(self, x.cast::<$type>()).and_then(|cast| self.keep_any(cast))),*)
            };
        }
        one_of!(self;
            cast!(f32, f64, f16, bf16, i64, i32, u32, u8, bool),
            call!(self, x.cpu()).and_then(|moved| self.keep_any(moved.to()?)),
            call!(self, x.to_async::<Cpu>()).and_then(|moving| self.keep_any(moving.wait()?.to_async()?.wait()?)),
            call!(self, x.to_vec()).map(|values| assert_eq!(values.len(), x.len())),
            call!(self, x.item()).map(|_| assert_eq!(x.len(), 1)),
            call!(self, x.dim(axis)).map(|size| assert!(x.shape().contains(&size))),
            call!(self, x.dims::<2>()).map(|sizes| assert_eq!(sizes, x.shape())),
            {
                assert!(!call!(self, x.to_string()).is_empty());
                Ok(())
            },
        )
    }

    /// A subject, and an operand that mostly broadcasts with it.
    fn pair<E: Element>(&mut self) -> Result<(Array<E>, Array<E>)> {
        let x = self.subject::<E>()?;
        let shape = self.draw.beside(x.shape());
        let y = if self.draw.one_in(8) { x.clone() } else { self.operand(&shape)? };
        Ok(if self.draw.one_in(2) { (x, y) } else { (y, x) })
    }

    pub fn arithmetic<E: Numeric>(&mut self) -> Result<()> {
        let ((x, y), number) = (self.pair::<E>()?, self.draw.integer());
        let diagonal = number as isize;
        let result = one_of!(self;
            call!(self, x.add(y)),
            call!(self, x.sub(y)),
            call!(self, x.mul(y)),
            call!(self, x.div(y)),
            call!(self, x.rem(y)),
            call!(self, x.pow(y)),
            call!(self, x.maximum(y)),
            call!(self, x.minimum(y)),
            call!(self, x.clamp(y, number)),
            call!(self, x.add(number)),
            call!(self, x.div(number)),
            call!(self, x.pow(number)),
            call!(self, std::ops::Div::div: number, x),
            call!(self, x.tril(diagonal)),
            call!(self, x.triu(diagonal)),
            one_of!(self; call!(self, x.neg()), call!(self, x.abs()), call!(self, x.sign()), call!(self, x.relu())),
        );
        self.keep_any(result?)
    }

    pub fn compare<E: Numeric>(&mut self) -> Result<()> {
        let ((x, y), number) = (self.pair::<E>()?, self.draw.integer());
        if self.draw.one_in(3) {
            let shape = self.draw.beside(x.shape());
            let mask = self.operand::<bool>(&shape)?;
            let chosen = call!(self, mask.select::<E>(x, y))?;
            return self.keep_any(chosen);
        }
        let mask = one_of!(self;
            call!(self, x.eq(y)),
            call!(self, x.ne(y)),
            call!(self, x.lt(y)),
            call!(self, x.le(number)),
            call!(self, x.gt(number)),
            call!(self, x.ge(y)),
        );
        self.keep(mask?)
    }

    pub fn logic(&mut self) -> Result<()> {
        let (x, y) = self.pair::<bool>()?;
        let mask = one_of!(self; call!(self, x.and(y)), call!(self, x.or(y)), call!(self, x.not()));
        self.keep(mask?)
    }

    pub fn curve<F: Float>(&mut self) -> Result<()> {
        let (x, number) = (self.subject::<F>()?, self.draw.fraction());
        macro_rules! one_curve_of {
            ($($name:ident)*) => {
                one_of!(self; call!(self, x.dropout(number)), call!(self, x.pow(number)), $(call!(self, x.$name())),*)
            };
        }
        let result = one_curve_of! {
            sqrt recip exp ln sin cos tanh erf floor ceil round sigmoid silu gelu gelu_tanh
            rsqrt tan asin acos atan sinh cosh exp_m1 ln_1p log2 softplus
        };
        self.keep_float(result?)
    }

    pub fn own_function<F: Float>(&mut self) -> Result<()> {
        let (x, y) = self.pair::<F>()?;
        let (first, second) = if self.draw.one_in(2) {
            let shape = self.draw.within(x.shape());
            let (is_swapped, shift) = (self.operand::<bool>(&shape)?, self.draw.integer());
            call!(self, blend::map: x, y, is_swapped, shift)?
        } else {
            let shape = self.draw.beside(&x.shape()[..x.rank().saturating_sub(1)]);
            let shift = self.operand::<F>(&shape)?;
            call!(self, centre::map: x, y, shift)?
        };
        self.keep(first)?;
        self.keep_float(second)
    }

    pub fn reduce<E: Numeric>(&mut self) -> Result<()> {
        let x = readable(self.subject::<E>()?)?;
        let ((axis, _), count) = (self.draw.axis(x.rank()), self.draw.size_up_to(3));
        macro_rules! keep_one_of {
            ($($method:ident $arguments:tt),*) => {
                one_of!(self;
                    call!(self, x.topk(count, axis)).and_then(|(values, ids)| self.keep(ids).and(self.keep_any(values))),
                    $(call!(self, x.$method $arguments).and_then(|result| self.keep_any(result))),*
                )
            };
        }
        keep_one_of! {
            sum(axis), max(axis), min(axis), argmax(axis), argmin(axis), any(axis), all(axis), cumsum(axis),
            sum_all(), max_all(), min_all()
        }
    }

    pub fn statistics<F: Float>(&mut self) -> Result<()> {
        let x = readable(self.subject::<F>()?)?;
        let ((axis, _), count) = (self.draw.axis(x.rank()), self.draw.size_up_to(3));
        if self.draw.one_in(4) {
            let weights = if self.draw.one_in(4) { x } else { x.abs()? };
            let options = MultinomialOptions::new().replacement(self.draw.one_in(2));
            let ids = call!(self, weights.multinomial_with(count, options))?;
            return self.keep(ids);
        }
        let result =
            one_of!(self; call!(self, x.mean(axis)), call!(self, x.var(axis)), call!(self, x.mean_all()));
        self.keep_float(result?)
    }

    pub fn index<E: Numeric, I: Integer>(&mut self) -> Result<()> {
        let x = self.subject::<E>()?;
        let ((axis, index), count) = (self.draw.axis(x.rank()), self.draw.size());
        let (end, shape) = (size_at(x.shape(), index), resized(x.shape(), index, count));
        let shape: Vec<_> =
            shape.into_iter().map(|size| if self.draw.one_in(6) { size.min(2) } else { size }).collect();
        let result = one_of!(self;
            {
                let shape = self.draw.shape();
                let ids = self.ids::<I>(&shape, end)?;
                call!(self, x.index_select(axis, ids))
            },
            {
                let ids = self.ids::<I>(&shape, end)?;
                call!(self, x.gather(axis, ids))
            },
            {
                let (ids, values) = (self.ids::<I>(&shape, end)?, self.operand::<E>(&shape)?);
                one_of!(self;
                    call!(self, x.scatter_add(axis, ids, values)),
                    call!(self, x.scatter(axis, ids, values)),
                )
            },
            {
                let ids = self.ids::<I>(&[count], end)?;
                let values = self.operand::<E>(&resized(x.shape(), index, count))?;
                call!(self, x.index_add(axis, ids, values))
            },
        );
        self.keep_any(result?)
    }
}
