//! The maximum or the mean of each window of an image.

use situ_kernels::{DType, Dims, Pooler, Reducer, Window};

use super::{Binary, Sliding};
use crate::autograd::Derivation;
use crate::backend::Owned;
use crate::error::{Result, ensure};
use crate::raw::{Raw, spliced};

/// The windows of a pooling operation.
#[derive(Clone, Copy)]
pub(crate) struct Pooling {
    pub size: [usize; 2],
    pub sliding: Sliding,
    /// Whether a last window that does not fit is cut short, and not left out.
    pub rounds_up: bool,
    /// Whether a mean counts the padding as zeros.
    pub counts_padding: bool,
}

impl Raw {
    /// The windows, and the shape of the result.
    fn pooling(
        &self,
        operation: &str,
        Pooling { size, sliding, rounds_up, .. }: Pooling,
    ) -> Result<(Window, Dims)> {
        let padding = sliding.padding;
        // Less than a stride, and so little that the last window still starts on a pixel.
        let overhang = |side: usize| {
            sliding.stride[side].min(size[side].saturating_sub(padding[side])).saturating_sub(1)
        };
        let overhang = if rounds_up { [0, 1].map(overhang) } else { [0; 2] };
        let window = sliding.overhanging(operation, self.shape(), size, overhang)?;
        // Otherwise a window could lie wholly in the padding.
        let is_narrow = padding[0] <= size[0] / 2 && padding[1] <= size[1] / 2;
        ensure!(
            is_narrow,
            InvalidArgument,
            "{operation}: the padding {padding:?} may be at most half of the size {size:?}"
        );
        Ok((window, spliced(self.shape(), self.rank() - 2..self.rank(), &window.output)))
    }

    pub(crate) fn max_pool2d(&self, pooling: Pooling) -> Result<Self> {
        let (window, shape) = self.pooling("max_pool2d", pooling)?;
        if self.is_empty() {
            return self.reshape(&shape);
        }
        if !self.is_tracked()
            && let Some(values) = self.backend().pooled(Pooler::Max, self.view(), &window)?
        {
            return Ok(self.keeping_order(values));
        }
        let [values, pixels] =
            self.backend().max_pool(self.view(), &window)?.map(|result| self.keeping_order(result));
        let rule =
            move |upstream: &Self, [pixels]: [&Self; 1], stored| upstream.unpooled(pixels, window, stored);
        Ok(Derivation::new().storing(self, [&pixels], rule).of(values.typed(self.dtype())))
    }

    /// Images that the back end has made. If their channels are innermost, what is computed from them keeps that order.
    pub(super) fn keeping_order(&self, images: Owned) -> Self {
        let layout = images.layout.clone();
        let images = Self::owning(self.place(), images);
        if layout.is_contiguous() { images } else { images.rearranged(layout) }
    }

    /// Images in which each of `pixels` has the sum of its elements of this tensor.
    fn unpooled(&self, pixels: &Self, window: Window, stored: DType) -> Result<Self> {
        if !self.is_tracked()
            && let Some(images) =
                self.backend().max_pool_gradient(self.view(), pixels.view(), &window, stored)?
        {
            return self.keeping_order(images).into_result(self.dtype(), stored);
        }
        let (count, shape) = (
            self.len() / window.positions(),
            spliced(self.shape(), self.rank() - 2..self.rank(), &window.image),
        );
        let [values, pixels] = [self, pixels].map(|x| x.reshape(&[count, window.positions()]));
        values?.scattered(&[count, window.pixels()], 1, &pixels?, true)?.reshape(&shape)
    }

    pub(crate) fn avg_pool2d(&self, pooling: Pooling) -> Result<Self> {
        let (window, _) = self.pooling("avg_pool2d", pooling)?;
        // What counts towards a mean, as an image of its own.
        let counted = match pooling.counts_padding {
            true => {
                let image = [0, 1].map(|side| window.image[side] + 2 * window.padding[side]);
                Window { image, padding: [0; 2], ..window }
            }
            false => window,
        };
        if counted.stays_inside() || self.is_empty() {
            return self.window_means(window);
        }
        let wide = self.wide_type();
        let shares = Self::full(self.place(), &counted.image, wide, 1.0)?.window_means(counted)?;
        self.cast(wide)?.window_means(window)?.binary(Binary::Div, &shares)?.cast(self.dtype())
    }

    /// Every tap outside the image counts as a zero.
    fn window_means(&self, window: Window) -> Result<Self> {
        let shape = spliced(self.shape(), self.rank() - 2..self.rank(), &window.output);
        match self.averaged(Pooler::Mean, window)? {
            Some(means) => Ok(means),
            None => self.unfold(window)?.reduce("avg_pool2d", Reducer::Mean, 1)?.reshape(&shape),
        }
    }

    /// The means or their transpose, if the back end has a kernel. Each of the two is the other's gradient.
    fn averaged(&self, pooler: Pooler, window: Window) -> Result<Option<Self>> {
        if self.is_empty() {
            return Ok(None);
        }
        let Some(result) = self.backend().pooled(pooler, self.view(), &window)? else { return Ok(None) };
        let transpose = if pooler == Pooler::Mean { Pooler::MeanGradient } else { Pooler::Mean };
        let dtype = self.dtype();
        let rule = move |upstream: &Self| {
            let gradient = upstream.cast(dtype)?.widened()?.averaged(transpose, window)?;
            Ok(gradient.expect("it took these windows and this type"))
        };
        Ok(Some(Derivation::new().from(self, rule).of(self.keeping_order(result))))
    }
}
