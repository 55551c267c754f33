//! Steps with gradients, layers and optimizers.

use situ::options::{
    AdamWOptions, BatchNorm2dOptions, DropoutOptions, EmbeddingOptions, LayerNormOptions, LinearOptions,
    LstmOptions, MuonOptions, SgdOptions,
};
use situ::prelude::*;
use situ::{Element, Float, Gradients, Integer};

use super::sequence::{Array, Sequence, call, one_of, readable};

impl Sequence {
    pub fn differentiate<F: Float>(&mut self) -> Result<()> {
        let x = self.subject::<F>()?;
        one_of!(self;
            self.backward(x),
            call!(self, x.backward()).and_then(|gradients| self.keep_gradients::<F>(&gradients)),
            {
                let tracked = self.track(&x);
                self.keep(tracked)
            },
        )
    }

    pub fn backward<F: Float>(&mut self, result: Array<F>) -> Result<()> {
        let mut gradients = self.gradients_of(result)?;
        let (number, more) = (self.draw.fraction(), gradients.clone());
        match self.draw.below(16) {
            0 => call!(self, gradients.scale(number))?,
            1 => call!(self, gradients.clip_norm(number))?,
            2 => call!(self, gradients.accumulate(more))?,
            3 => _ = call!(self, gradients.all_finite())?,
            _ => {}
        }
        self.keep_gradients::<F>(&gradients)
    }

    fn gradients_of<F: Float>(&mut self, result: Array<F>) -> Result<Gradients> {
        let result = readable(result)?;
        let upstream = self.operand::<F>(result.shape())?;
        call!(self, result.backward_with(upstream))
    }

    fn keep_gradients<F: Float>(&mut self, gradients: &Gradients) -> Result<()> {
        for leaf in self.leaves::<F>() {
            if let Ok(gradient) = gradients.get(&leaf) {
                assert_eq!(gradient.shape(), leaf.shape());
                self.keep(gradient)?;
            }
        }
        Ok(())
    }

    pub fn layer<F: Float, I: Integer>(&mut self) -> Result<()> {
        let [inputs, outputs] = self.draw.sizes(2)[..] else { unreachable!() };
        let (fraction, flag, leading) = (self.draw.fraction(), self.draw.one_in(2), self.draw.shape());
        let rows = |this: &mut Self| readable(this.operand::<F>(&[&leading[..], &[inputs]].concat())?);
        one_of!(self;
            {
                let (x, options) = (rows(self)?, LinearOptions::new().bias(flag));
                let layer = call!(self, nn::Linear::with: inputs, outputs, options)?;
                self.train(layer, x)
            },
            {
                let (x, options) = (rows(self)?, LayerNormOptions::new().eps(fraction).bias(flag));
                let layer = call!(self, nn::LayerNorm::with: inputs, options)?;
                self.train(layer, x)
            },
            {
                let (x, options) = (rows(self)?, DropoutOptions::new().whole_channels(flag));
                let layer = call!(self, nn::Dropout::with: fraction, options)?;
                self.train(layer, x)
            },
            {
                let (x, kernel) = (self.images::<F>(inputs)?, self.draw.size_up_to(3));
                let options = self.draw.convolution(1).bias(flag);
                let layer = call!(self, nn::Conv2d::with: inputs, outputs, kernel, options)?;
                self.train(layer, x)
            },
            {
                let x = self.images::<F>(inputs)?;
                let options = BatchNorm2dOptions::new().eps(fraction).momentum(self.draw.fraction());
                let layer = call!(self, nn::BatchNorm2d::with: inputs, options)?;
                self.train(layer, x)
            },
            {
                let (x, kernel) = (self.images::<F>(inputs)?, self.draw.size_up_to(3));
                let options = self.draw.transposed_convolution(1).bias(flag);
                let layer = call!(self, nn::ConvTranspose2d::with: inputs, outputs, kernel, options)?;
                self.train(layer, x)
            },
            {
                let (x, groups) = (self.images::<F>(inputs)?, self.draw.size_up_to(2));
                let layer = call!(self, nn::GroupNorm::new: groups, inputs)?;
                self.train(layer, x)
            },
            {
                let x = rows(self)?;
                let layer = call!(self, nn::RmsNorm::new: inputs)?;
                self.train(layer, x)
            },
            {
                let (ids, options) = (self.ids::<I>(&leading, inputs)?, EmbeddingOptions::new());
                let options = if flag { options } else { options.padding_idx(self.draw.size_or(0)) };
                let layer = call!(self, nn::Embedding::<Auto, F>::with: inputs, outputs, options)?;
                self.train(layer, ids)
            },
        )
    }

    pub fn sequence_layer<F: Float>(&mut self) -> Result<()> {
        let [batch, length, width, hidden] = self.draw.sizes(4)[..] else { unreachable!() };
        let (x, count) = (readable(self.operand::<F>(&[batch, length, width])?)?, self.draw.size_up_to(2));
        let options = LstmOptions::new().bidirectional(self.draw.one_in(3)).bias(self.draw.one_in(2));
        let options = if self.draw.one_in(3) { options.dropout(self.draw.fraction()) } else { options };
        let result = one_of!(self;
            {
                let options = self.draw.convolution_1d(1);
                let layer = call!(self, nn::Conv1d::with: length, hidden, count, options)?;
                return self.train(layer, x);
            },
            {
                let layer = call!(self, nn::BatchNorm1d::new: length)?;
                return self.train(layer, x);
            },
            {
                let keys = readable(self.operand::<F>(&[batch, hidden, width])?)?;
                call!(self, nn::MultiheadAttention::<Auto, F>::new: width, count)?.forward(&x, &keys, &keys)?
            },
            call!(self, nn::Lstm::<Auto, F>::with: width, hidden, count, options)?.forward(&x)?.0,
            {
                let state = self.operand::<F>(&[count, batch, hidden])?;
                call!(self, nn::Gru::<Auto, F>::with: width, hidden, count, options)?.forward_from(&x, state)?.1
            },
        );
        self.keep_float(result)
    }

    /// A forward pass, a backward pass and two steps of an optimizer.
    fn train<In: Element, F: Float>(
        &mut self,
        mut layer: impl Module<Auto> + Forward<Auto, In, F>,
        x: Array<In>,
    ) -> Result<()> {
        layer.set_training(!self.draw.one_in(4));
        self.say(format_args!("forward({x:?})"));
        let result = layer.forward(&x)?;
        self.keep(result.clone())?;
        let gradients = self.gradients_of(result)?;

        let [rate, first, second, decay] = [(); 4].map(|()| self.draw.fraction());
        let mut optimizer: Box<dyn Optimizer<Auto>> = if self.draw.one_in(6) {
            let options = MuonOptions::new().momentum(first).weight_decay(decay);
            Box::new(call!(self, optim::Muon::with: rate, options))
        } else if self.draw.one_in(2) {
            let options = AdamWOptions::new().betas(first, second).weight_decay(decay);
            let options = options.master_weights(self.draw.one_in(2));
            Box::new(call!(self, optim::AdamW::with: rate, options))
        } else {
            let options = SgdOptions::new().momentum(first).nesterov(second < 0.5).weight_decay(decay);
            Box::new(call!(self, optim::Sgd::with: rate, options))
        };
        (0..2).try_for_each(|_| optimizer.step(&mut layer, &gradients))?;
        let state = layer.state_dict();
        state
            .names()
            .iter()
            .filter_map(|name| state.get::<F>(name).ok())
            .try_for_each(|x| self.keep(x.detach()))
    }
}
