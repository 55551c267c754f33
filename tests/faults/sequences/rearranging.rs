//! Steps that cut, rearrange, pad and search tensors.

use situ::{Element, Float, INFER, Integer, Numeric, Pad, Resize, Result, Slice};

use super::draw::Draw;
use super::sequence::{Array, Sequence, call, one_of, readable, resized, size_at};

impl Draw {
    /// Mostly an index or a range within an axis of `size`.
    fn slice(&mut self, size: usize) -> Slice {
        let mut bound = || match self.below(12) {
            0 => self.integer(),
            1..4 => -1 - self.below(size.min(200)) as i64,
            _ => self.below(size.min(200) + 1) as i64,
        };
        let (start, end) = (bound(), bound());
        let slice = match self.below(6) {
            0 => return Slice::from(start),
            1 => Slice::from(start..end),
            2 => Slice::from(start..),
            3 => Slice::from(..=end),
            _ => Slice::from(..),
        };
        if self.one_in(3) { slice.step(self.size_up_to(3)) } else { slice }
    }

    /// Mostly distinct axes for a tensor of `rank`.
    fn axes(&mut self, rank: usize) -> Vec<isize> {
        let count = self.below(rank + 1);
        let mut axes: Vec<_> =
            self.permutation(rank)[..count].iter().map(|axis| axis.cast_signed()).collect();
        if self.one_in(8) {
            axes.push(self.axis(rank).0);
        }
        axes
    }
}

impl Sequence {
    pub fn cut<E: Element>(&mut self) -> Result<()> {
        let mut x = self.subject::<E>()?;
        let (axis, index) = self.draw.axis(x.rank());
        let (size, count) = (size_at(x.shape(), index), self.draw.below(x.rank() + 2));
        let slices: Vec<_> = (0..count).map(|axis| self.draw.slice(size_at(x.shape(), axis))).collect();
        let part = one_of!(self;
            call!(self, x.slice(slices)),
            {
                let shape = x.slice(&slices).map_or(Vec::new(), |part| self.draw.within(part.shape()));
                let values = self.operand::<E>(&shape)?;
                call!(self, x.slice_assign(slices, values)).map(|()| x)
            },
            {
                let offset = self.draw.integer() as isize;
                call!(self, x.diagonal(offset))
            },
            {
                let first = self.draw.below(size.saturating_add(1));
                let sizes = [self.draw.size_or(first), self.draw.size_or(size - first)];
                call!(self, x.split(sizes, axis)).map(|mut parts| parts.swap_remove(1))
            },
            {
                let x = readable(x)?;
                call!(self, x.unbind(axis)).and_then(|parts| Array::stack_all(parts, 0))
            },
            {
                let shape = self.draw.shape_or(&resized(x.shape(), index, INFER));
                call!(self, x.reshape(shape))
            },
        );
        self.keep_any(part?)
    }

    pub fn rearrange<E: Element>(&mut self) -> Result<()> {
        let x = self.subject::<E>()?;
        let ((axis, _), rank) = (self.draw.axis(x.rank()), self.draw.below(x.rank().min(3) + 2));
        let (count, shift) = (self.draw.size_up_to(3), self.draw.integer() as isize);
        let counts: Vec<_> = (0..rank).map(|_| self.draw.size_up_to(2)).collect();
        let mut width = || self.draw.size_up_to(3).wrapping_sub(1);
        let widths: Vec<_> = (0..rank).map(|_| (width(), width())).collect();
        let constant = Pad::Constant(self.draw.integer() as f64);
        let mode = self.draw.one_of(&[constant, Pad::Reflect, Pad::Replicate, Pad::Circular]);
        let result = one_of!(self;
            call!(self, x.flip(axis)),
            call!(self, x.roll(shift, axis)),
            call!(self, x.tile(counts)),
            call!(self, x.repeat_interleave(count, axis)),
            call!(self, x.pad(widths, mode)),
        );
        self.keep_any(result?)
    }

    pub fn resample<F: Float>(&mut self) -> Result<()> {
        let (channels, size) = (self.draw.size(), [self.draw.size(), self.draw.size()]);
        let images = self.images::<F>(channels)?;
        let mode = self.draw.one_of(&[Resize::Nearest, Resize::Bilinear, Resize::Bicubic]);
        let result = one_of!(self; call!(self, images.resize(size, mode)), call!(self, images.adaptive_avg_pool2d(size)));
        self.keep_float(result?)
    }

    pub fn reduce_over<F: Float>(&mut self) -> Result<()> {
        let x = readable(self.subject::<F>()?)?;
        let (axes, (axis, _)) = (self.draw.axes(x.rank()), self.draw.axis(x.rank()));
        macro_rules! one_method_of {
            ($($method:ident $arguments:tt),*) => { one_of!(self; $(call!(self, x.$method $arguments)),*) };
        }
        let result = one_method_of! {
            sum_over(axes), mean_keep(axes), max_over(axes), min_keep(axes), var_over(axes),
            prod(axis), cumprod(axis), std(axis), norm(axis), logsumexp(axis), normalize(axis)
        };
        self.keep_float(result?)
    }

    pub fn search<E: Numeric, I: Integer>(&mut self) -> Result<()> {
        let x = readable(self.subject::<E>()?)?;
        let ((axis, _), count) = (self.draw.axis(x.rank()), self.draw.size());
        let ids = one_of!(self;
            call!(self, x.sort(axis)).and_then(|(values, ids)| self.keep_any(values).map(|()| ids)),
            call!(self, x.sort_descending(axis)).map(|(_, ids)| ids),
            call!(self, x.nonzero()),
            {
                let values = self.operand::<E>(&resized(x.shape(), x.rank().wrapping_sub(1), count))?;
                call!(self, x.searchsorted(values))
            },
            {
                let labels = self.ids::<I>(x.shape(), count)?;
                call!(self, labels.one_hot(count))
            },
            {
                let shape = self.draw.beside(x.shape());
                let mask = readable(self.operand::<bool>(&shape)?)?;
                let chosen = call!(self, x.masked_select(mask))?;
                return self.keep_any(chosen);
            },
        );
        self.keep(ids?)
    }

    pub fn einsum<F: Float>(&mut self) -> Result<()> {
        const LETTERS: [char; 4] = ['i', 'j', 'k', 'l'];
        let sizes = self.draw.sizes(LETTERS.len());
        let (mut terms, mut operands) = (Vec::new(), Vec::new());
        for _ in 0..self.draw.one_of(&[0, 1, 1, 2, 2, 2, 3]) {
            let axes: Vec<_> = (0..self.draw.below(4)).map(|_| self.draw.below(LETTERS.len())).collect();
            let shape: Vec<_> = axes.iter().map(|&axis| sizes[axis]).collect();
            operands.push(readable(self.operand::<F>(&shape)?)?);
            let start = self.draw.one_of(&["", "", "", "", "", "...", "...", ".", "é"]);
            terms.push(start.chars().chain(axes.iter().map(|&axis| LETTERS[axis])).collect::<String>());
        }
        let result = self.draw.one_of(&["", "", "->", "->i", "->ji", "->...k", "->ii", "->->"]);
        let (equation, operands) = (&*(terms.join(",") + result), &*Vec::from_iter(&operands));
        let result = call!(self, Array::<F>::einsum: equation, operands)?;
        self.keep_float(result)
    }
}
