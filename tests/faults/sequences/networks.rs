//! Steps with the operations that networks are made of.

use situ::options::{
    AttentionOptions, Conv1dOptions, Conv2dOptions, ConvTranspose2dOptions, CrossEntropyOptions,
    Pool2dOptions, Reduction,
};
use situ::{Element, Float, Integer, Numeric, Result};

use super::draw::{Draw, VAST};
use super::sequence::{Array, Sequence, call, one_of, readable, size_at};

impl Draw {
    pub fn convolution(&mut self, groups: usize) -> Conv2dOptions {
        let [stride, padding, dilation] = [3, 3, 2].map(|most| {
            [(); 2].map(|()| if self.one_in(2) { self.size_or(1) } else { self.size_up_to(most) })
        });
        // Together these two give a result of an ordinary size.
        if self.one_in(16) {
            return Conv2dOptions::new().stride(VAST).padding(VAST).dilation(self.one_of(&[1, VAST]));
        }
        Conv2dOptions::new()
            .stride_2d(stride[0], stride[1])
            .padding_2d(padding[0].wrapping_sub(1), padding[1].wrapping_sub(1))
            .dilation_2d(dilation[0], dilation[1])
            .groups(self.size_or(groups))
    }

    pub fn convolution_1d(&mut self, groups: usize) -> Conv1dOptions {
        let [stride, padding, dilation] = [3, 3, 2].map(|most| self.size_up_to(most));
        let options = Conv1dOptions::new().stride(stride).padding(padding.wrapping_sub(1));
        options.dilation(dilation).groups(self.size_or(groups))
    }

    pub fn transposed_convolution(&mut self, groups: usize) -> ConvTranspose2dOptions {
        let [stride, padding, dilation, extra] = [3, 2, 2, 2].map(|most| self.size_up_to(most));
        let options = ConvTranspose2dOptions::new().stride(stride).padding(padding.wrapping_sub(1));
        options.dilation(dilation).output_padding(extra.wrapping_sub(1)).groups(self.size_or(groups))
    }

    fn pooling(&mut self) -> (usize, Pool2dOptions) {
        let (size, stride) = (self.size_up_to(4), self.size_up_to(3));
        let padding = self.one_of(&[0, size / 2]);
        let options = Pool2dOptions::new().padding(self.size_or(padding));
        let options = options.ceil_mode(self.one_in(3)).count_include_pad(self.one_in(2));
        (size, if self.one_in(2) { options } else { options.stride(stride) })
    }
}

impl Sequence {
    /// Mostly a tensor of these last axes, after any leading ones.
    fn stacked<E: Element>(&mut self, leading: &[usize], last: [usize; 2]) -> Result<Array<E>> {
        let leading = self.draw.within(leading);
        self.operand(&[&leading[..], &last].concat())
    }

    pub fn images<E: Element>(&mut self, channels: usize) -> Result<Array<E>> {
        let [count, height, width] = self.draw.sizes(3)[..] else { unreachable!() };
        let shape = [count, channels, height.saturating_add(self.draw.below(3)), width.saturating_add(2)];
        let first = usize::from(self.draw.one_in(6));
        readable(self.operand(&shape[first..])?)
    }

    pub fn matmul<E: Numeric>(&mut self) -> Result<()> {
        let rank = self.draw.one_of(&[3, 3, 4, 5]);
        let sizes = self.draw.sizes(rank);
        let (leading, &[rows, depth, columns]) = sizes.split_last_chunk().expect("there are three");
        let left =
            if self.draw.one_in(8) { self.operand(&[depth]) } else { self.stacked(leading, [rows, depth]) };
        let right = if self.draw.one_in(8) {
            self.operand(&[depth])
        } else {
            self.stacked(leading, [depth, columns])
        };
        let (left, right): (Array<E>, Array<E>) = (left?, right?);
        let (left, right) = if left.is_empty() || right.is_empty() {
            (left, right)
        } else {
            (readable(left)?, readable(right)?)
        };
        let product = call!(self, left.matmul(right))?;
        self.keep_any(product)
    }

    pub fn convolve<F: Float>(&mut self) -> Result<()> {
        let groups = self.draw.one_of(&[1, 1, 1, 2, 3]);
        let [inputs, outputs] = self.draw.sizes(2)[..] else { unreachable!() };
        let images = self.images::<F>(inputs.saturating_mul(groups))?;
        let shape =
            [outputs.saturating_mul(groups), inputs, self.draw.size_up_to(3), self.draw.size_up_to(3)];
        let weight = self.operand::<F>(&shape)?;
        let weight = if images.is_empty() { weight } else { readable(weight)? };
        let options = self.draw.convolution(groups);
        let result = call!(self, images.conv2d_with(weight, options))?;
        self.keep_float(result)
    }

    pub fn convolve_otherwise<F: Float>(&mut self) -> Result<()> {
        let (groups, kernel) = (self.draw.one_of(&[1, 1, 1, 2, 3]), self.draw.size_up_to(3));
        let [inputs, outputs, count, length] = self.draw.sizes(4)[..] else { unreachable!() };
        let channels = inputs.saturating_mul(groups);
        let result = if self.draw.one_in(2) {
            let signals = readable(self.operand::<F>(&[count, channels, length])?)?;
            let weight = readable(self.operand::<F>(&[outputs.saturating_mul(groups), inputs, kernel])?)?;
            let options = self.draw.convolution_1d(groups);
            call!(self, signals.conv1d_with(weight, options))
        } else {
            let images = self.images::<F>(channels)?;
            let weight = readable(self.operand::<F>(&[channels, outputs, kernel, kernel])?)?;
            let options = self.draw.transposed_convolution(groups);
            call!(self, images.conv_transpose2d_with(weight, options))
        };
        self.keep_float(result?)
    }

    pub fn max_pool<E: Numeric>(&mut self) -> Result<()> {
        let (channels, (size, options)) = (self.draw.size(), self.draw.pooling());
        let images = self.images::<E>(channels)?;
        let result = call!(self, images.max_pool2d_with(size, options))?;
        self.keep_any(result)
    }

    pub fn average_pool<F: Float>(&mut self) -> Result<()> {
        let (channels, (size, options)) = (self.draw.size(), self.draw.pooling());
        let images = self.images::<F>(channels)?;
        let result = call!(self, images.avg_pool2d_with(size, options))?;
        self.keep_float(result)
    }

    pub fn attend<F: Float>(&mut self) -> Result<()> {
        let rank = self.draw.one_of(&[4, 5, 6]);
        let sizes = self.draw.sizes(rank);
        let (leading, &[count, len, width, value_width]) = sizes.split_last_chunk().expect("there are four");
        let (len, value_width) = (self.draw.one_of(&[count, len]), self.draw.one_of(&[width, value_width]));
        let queries = readable(self.stacked::<F>(leading, [count, width])?)?;
        let keys = readable(self.stacked::<F>(leading, [len, width])?)?;
        let values = readable(self.stacked::<F>(leading, [len, value_width])?)?;
        let result = one_of!(self;
            call!(self, queries.attention(keys, values)),
            call!(self, queries.causal_attention(keys, values)),
            {
                let shape = self.draw.within(&[leading, &[count, len]].concat());
                let mask = self.operand::<bool>(&shape)?;
                call!(self, queries.masked_attention(keys, values, mask))
            },
            {
                let shape = self.draw.within(&[leading, &[count, len]].concat());
                let options = AttentionOptions::new().bias(self.operand::<F>(&shape)?);
                let options = options.causal(self.draw.one_in(2)).scale(self.draw.fraction());
                let options = if self.draw.one_in(2) { options.dropout(self.draw.fraction()) } else { options };
                call!(self, queries.attention_with(keys, values, options))
            },
        );
        self.keep_float(result?)
    }

    pub fn normalize<F: Float>(&mut self) -> Result<()> {
        let x = self.subject::<F>()?;
        let ((axis, _), eps, number) = (self.draw.axis(x.rank()), self.draw.fraction(), self.draw.fraction());
        let last = &x.shape()[x.rank().saturating_sub(self.draw.one_of(&[1, 1, 2]))..];
        let (weight, bias) = (self.operand::<F>(last)?, self.operand::<F>(last)?);
        let result = one_of!(self;
            call!(self, x.softmax(axis)),
            call!(self, x.log_softmax(axis)),
            call!(self, x.layer_norm(weight, bias, eps)),
            call!(self, x.layer_norm(weight, number, eps)),
            call!(self, x.rms_norm(weight, eps)),
        );
        self.keep_float(result?)
    }

    pub fn loss<F: Float, I: Integer>(&mut self) -> Result<()> {
        let x = readable(self.subject::<F>()?)?;
        if self.draw.one_in(3) {
            let target = self.operand::<F>(x.shape())?;
            let delta = self.draw.fraction();
            let loss = one_of!(self;
                call!(self, x.mse(target)),
                call!(self, x.bce_with_logits(target)),
                call!(self, x.l1(target)),
                call!(self, x.huber(target, delta)),
                call!(self, x.kl_div(target)),
            );
            return self.keep_float(loss?);
        }
        let last = x.rank().saturating_sub(1);
        let classes = size_at(x.shape(), last);
        let labels = self.ids::<I>(&x.shape()[..last], classes)?;
        let reduction = self.draw.one_of(&[Reduction::Mean, Reduction::Sum, Reduction::None]);
        let mut options = CrossEntropyOptions::new().reduction(reduction);
        if self.draw.one_in(2) {
            options = options.ignore_index(self.draw.integer());
        }
        if self.draw.one_in(3) {
            options = options.label_smoothing(self.draw.fraction());
        }
        if self.draw.one_in(3) {
            options = options.class_weights(&self.operand(&[classes])?);
        }
        if self.draw.one_in(6) {
            options = options.class_axis(self.draw.axis(x.rank()).0);
        }
        let loss =
            one_of!(self; call!(self, x.cross_entropy_with(labels, options)), call!(self, x.nll(labels)));
        self.keep_float(loss?)
    }
}
