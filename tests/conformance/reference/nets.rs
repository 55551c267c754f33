//! The operations of networks, as their textbook formulas.

use super::{Array, Real, broadcast_shape, with};

pub fn matmul(a: &Array, b: &Array) -> Array {
    match (a.rank(), b.rank()) {
        (_, 1) => return matmul(a, &b.unsqueeze(-1)).squeeze(-1),
        (1, _) => return matmul(&a.unsqueeze(0), b).squeeze(-2),
        _ => {}
    }
    let [(a_stack, left), (b_stack, right)] = [a, b].map(|x| x.shape.split_at(x.rank() - 2));
    let stack = broadcast_shape(&[a_stack, b_stack]);
    Array::from_fn(&[&stack[..], &[left[0], right[1]]].concat(), &|index| {
        let (mut in_a, mut in_b) = (index.to_vec(), index.to_vec());
        (0..left[1]).fold(Real::ZERO, |sum, k| {
            (in_a[stack.len() + 1], in_b[stack.len()]) = (k, k);
            sum + a.at(&in_a) * b.at(&in_b)
        })
    })
}

pub fn log_softmax(line: &[Real]) -> Vec<Real> {
    let largest = line.iter().map(|x| x.value).fold(f64::NEG_INFINITY, f64::max);
    let total = line.iter().fold(Real::ZERO, |sum, &x| sum + (x - largest).exp()).ln();
    line.iter().map(|&x| x - largest - total).collect()
}

pub fn softmax(line: &[Real]) -> Vec<Real> {
    log_softmax(line).into_iter().map(Real::exp).collect()
}

/// Normalises over as many last axes as `weight` has, and at least one.
pub fn layer_norm(x: &Array, weight: &Array, bias: &Array, eps: f64) -> Array {
    let (leading, last) = x.shape.split_at(x.rank() - weight.rank().max(1));
    let normal = x.reshape(&[leading.iter().product(), last.iter().product()]).map_lines(-1, &|line| {
        let (mean, deviation) = (Real::mean(line), (Real::spread(line) / line.len() as f64 + eps).sqrt());
        line.iter().map(|&x| (x - mean) / deviation).collect()
    });
    Array::zip([&normal.reshape(&x.shape), weight, bias], &|[x, weight, bias]| x * weight + bias)
}

/// Normalises over as many last axes as `weight` has, and at least one.
pub fn rms_norm(x: &Array, weight: &Array, eps: f64) -> Array {
    let (leading, last) = x.shape.split_at(x.rank() - weight.rank().max(1));
    let normal = x.reshape(&[leading.iter().product(), last.iter().product()]).map_lines(-1, &|line| {
        let root = (sum_of_squares(line) / line.len() as f64 + eps).sqrt();
        line.iter().map(|&x| x / root).collect()
    });
    Array::zip([&normal.reshape(&x.shape), weight], &|[x, weight]| x * weight)
}

pub fn normalize(line: &[Real]) -> Vec<Real> {
    let squares = sum_of_squares(line);
    let norm = if squares.value < 1e-24 { Real::constant(1e-12) } else { squares.sqrt() };
    line.iter().map(|&x| x / norm).collect()
}

fn sum_of_squares(line: &[Real]) -> Real {
    line.iter().fold(Real::ZERO, |sum, &x| sum + x * x)
}

pub struct Attending<'a> {
    /// It takes the index of a score. A query that sees nothing gives zeros.
    pub sees: &'a dyn Fn(&[usize]) -> bool,
    pub scale: Option<f64>,
    pub bias: Option<&'a Array>,
    /// What weights of a shape are multiplied by.
    pub factors: Option<fn(&[usize]) -> Array>,
}

pub fn attention_with(q: &Array, k: &Array, v: &Array, options: &Attending<'_>) -> Array {
    let scores = matmul(q, &k.transpose(-1, -2));
    let scale = options.scale.unwrap_or_else(|| (q.shape[q.rank() - 1] as f64).sqrt().recip());
    let masked = Array::from_fn(&scores.shape, &|index| match (options.sees)(index) {
        true => scores.at(index) * scale + options.bias.map_or(Real::ZERO, |bias| bias.at(index)),
        false => Real::constant(f64::NEG_INFINITY),
    });
    let mut weights = masked.map_lines(-1, &|line| {
        let is_blind = line.iter().all(|score| score.value == f64::NEG_INFINITY);
        if is_blind { vec![Real::ZERO; line.len()] } else { softmax(line) }
    });
    if let Some(factors) = options.factors {
        weights = Array::zip([&weights, &factors(&weights.shape)], &|[weight, factor]| weight * factor);
    }
    matmul(&weights, v)
}

pub fn attention(q: &Array, k: &Array, v: &Array, sees: &dyn Fn(&[usize]) -> bool) -> Array {
    attention_with(q, k, v, &Attending { sees, scale: None, bias: None, factors: None })
}

/// Normalises each channel of `[batch, channels, height, width]` by its own statistics.
pub fn batch_norm(x: &Array, eps: f64) -> Array {
    let (by_channel, [one, zero]) =
        (x.transpose(0, 1), [1.0, 0.0].map(|value| Array::constant(&[], &[value])));
    let lines = by_channel.reshape(&[x.shape[1], x.items.len() / x.shape[1]]);
    layer_norm(&lines, &one, &zero, eps).reshape(&by_channel.shape).transpose(0, 1)
}

pub fn causal_attention(q: &Array, k: &Array, v: &Array) -> Array {
    let [queries, keys] = [q, k].map(|x| x.shape[x.rank() - 2]);
    attention(q, k, v, &|index| index[index.len() - 1] + queries <= index[index.len() - 2] + keys)
}

/// How a window moves. Each pair is height, then width.
#[derive(Clone, Copy, Debug)]
pub struct Sliding {
    pub stride: [usize; 2],
    pub padding: [usize; 2],
    pub dilation: [usize; 2],
}

impl Sliding {
    pub const PLAIN: Self = Self { stride: [1; 2], padding: [0; 2], dilation: [1; 2] };

    /// The shape of `images` with the number of windows in place of the number of pixels.
    fn windows(self, images: &Array, kernel: [usize; 2]) -> Vec<usize> {
        let (leading, image) = images.shape.split_at(images.rank() - 2);
        let count = |side: usize| {
            (image[side] + 2 * self.padding[side] - self.dilation[side] * (kernel[side] - 1) - 1)
                / self.stride[side]
                + 1
        };
        [leading, &[count(0), count(1)]].concat()
    }

    /// The pixels of the window at `index`, row by row, with `None` for the padding.
    fn pixels(self, images: &Array, kernel: [usize; 2], index: &[usize]) -> Vec<Option<Real>> {
        let (first, mut pixel) = (images.rank() - 2, index.to_vec());
        let place = |side: usize, tap: usize| {
            let padded = index[first + side] * self.stride[side] + tap * self.dilation[side];
            padded.checked_sub(self.padding[side]).filter(|&i| i < images.shape[first + side])
        };
        let at = |tap| {
            (pixel[first], pixel[first + 1]) = place(0, tap / kernel[1]).zip(place(1, tap % kernel[1]))?;
            Some(images.at(&pixel))
        };
        (0..kernel[0] * kernel[1]).map(at).collect()
    }
}

pub fn conv2d(images: &Array, weight: &Array, sliding: Sliding, groups: usize) -> Array {
    let [outputs, inputs, height, width] = weight.shape[..] else { panic!("a weight has four axes") };
    let (axis, kernel) = (images.rank() - 3, [height, width]);
    Array::from_fn(&with(&sliding.windows(images, kernel), axis, outputs), &|index| {
        let first = index[axis] / (outputs / groups) * inputs;
        let pixels = (first..first + inputs)
            .flat_map(|channel| sliding.pixels(images, kernel, &with(index, axis, channel)));
        let filter = &weight.items[index[axis] * inputs * height * width..];
        pixels.zip(filter).fold(Real::ZERO, |sum, (pixel, &tap)| sum + pixel.unwrap_or(Real::ZERO) * tap)
    })
}

pub fn conv1d(
    signals: &Array,
    weight: &Array,
    [stride, padding, dilation]: [usize; 3],
    groups: usize,
) -> Array {
    let sliding = Sliding { stride: [stride, 1], padding: [padding, 0], dilation: [dilation, 1] };
    conv2d(&signals.unsqueeze(-1), &weight.unsqueeze(-1), sliding, groups).squeeze(-1)
}

/// Each pixel adds its multiple of the filters onto a window of the result.
pub fn conv_transpose2d(
    images: &Array,
    weight: &Array,
    sliding: Sliding,
    extra: [usize; 2],
    groups: usize,
) -> Array {
    if images.rank() == 3 {
        return conv_transpose2d(&images.unsqueeze(0), weight, sliding, extra, groups).squeeze(0);
    }
    let [inputs, outputs, height, width] = weight.shape[..] else { panic!("a weight has four axes") };
    let Sliding { stride, padding, dilation } = sliding;
    let size = |side: usize| {
        (images.shape[2 + side] - 1) * stride[side]
            + (weight.shape[2 + side] - 1) * dilation[side]
            + extra[side]
            + 1
            - 2 * padding[side]
    };
    Array::from_fn(&[images.shape[0], outputs * groups, size(0), size(1)], &|index| {
        let source = |side: usize, tap: usize| {
            let corner = (index[2 + side] + padding[side]).checked_sub(tap * dilation[side])?;
            Some(corner / stride[side]).filter(|&i| i * stride[side] == corner && i < images.shape[2 + side])
        };
        let (first, taps) = (index[1] / outputs * (inputs / groups), height * width);
        let term = |number: usize| {
            let (channel, row, column) = (first + number / taps, number % taps / width, number % width);
            let pixel = images.at(&[index[0], channel, source(0, row)?, source(1, column)?]);
            Some(pixel * weight.at(&[channel, index[1] % outputs, row, column]))
        };
        Real::sum(&(0..inputs / groups * taps).filter_map(term).collect::<Vec<_>>())
    })
}

/// `function` of the pixels of each window of PyTorch's `ceil_mode`, and of how many it has with the padding.
pub fn pool_rounding_up(
    images: &Array,
    size: usize,
    sliding: Sliding,
    function: &dyn Fn(&[Real], usize) -> Real,
) -> Array {
    let (first, stride, padding) = (images.rank() - 2, sliding.stride[0], sliding.padding[0]);
    let count = |len: usize| {
        let count = (len + 2 * padding + stride - 1 - size) / stride + 1;
        count - usize::from((count - 1) * stride >= len + padding)
    };
    let shape =
        [&images.shape[..first], &[count(images.shape[first]), count(images.shape[first + 1])]].concat();
    Array::from_fn(&shape, &|index| {
        let padded = |axis: usize| size.min(images.shape[axis] + 2 * padding - index[axis] * stride);
        let pixels: Vec<_> = sliding.pixels(images, [size; 2], index).into_iter().flatten().collect();
        function(&pixels, padded(first) * padded(first + 1))
    })
}

pub fn adaptive_avg_pool2d(images: &Array, size: [usize; 2]) -> Array {
    let first = images.rank() - 2;
    Array::from_fn(&[&images.shape[..first], &size].concat(), &|index| {
        let span = |side: usize| {
            let (i, len) = (index[first + side], images.shape[first + side]);
            i * len / size[side]..((i + 1) * len).div_ceil(size[side])
        };
        let row = |y| span(1).map(move |x| images.at(&[&index[..first], &[y, x]].concat()));
        Real::mean(&span(0).flat_map(row).collect::<Vec<_>>())
    })
}

/// `function` of the pixels of each window, without the padding.
pub fn pool(images: &Array, size: usize, sliding: Sliding, function: &dyn Fn(&[Real]) -> Real) -> Array {
    Array::from_fn(&sliding.windows(images, [size; 2]), &|index| {
        function(&sliding.pixels(images, [size; 2], index).into_iter().flatten().collect::<Vec<_>>())
    })
}

pub fn max_pool2d(images: &Array, size: usize, sliding: Sliding) -> Array {
    pool(images, size, sliding, &|pixels| pixels[Real::first_extreme(pixels, 1.0)])
}

pub fn avg_pool2d(images: &Array, size: usize, sliding: Sliding) -> Array {
    pool(images, size, sliding, &|pixels| Real::sum(pixels) / (size * size) as f64)
}

/// The loss of each example, and the sum of the weights of their labels. An `ignored` label has neither.
pub fn cross_entropy(
    logits: &Array,
    labels: &Array,
    weights: &[f64],
    smoothing: f64,
    ignored: Option<i64>,
) -> (Array, f64) {
    let (logs, classes) = (logits.map_lines(-1, &log_softmax), weights.len());
    let labels_kept = labels
        .items
        .iter()
        .map(|label| (Some(label.value as i64) != ignored).then_some(label.value as usize));
    let loss = |(label, logs): (Option<usize>, &[Real])| {
        let Some(label) = label else { return Real::ZERO };
        let target = |class| smoothing / classes as f64 + if class == label { 1.0 - smoothing } else { 0.0 };
        let likely = (0..classes).filter(|&class| target(class) > 0.0);
        likely.fold(Real::ZERO, |sum, class| sum - logs[class] * (weights[class] * target(class)))
    };
    let losses = labels_kept.clone().zip(logs.items.chunks(classes)).map(loss).collect();
    (Array::new(&labels.shape, losses), labels_kept.flatten().map(|label| weights[label]).sum())
}

pub fn mean_cross_entropy(logits: &Array, labels: &Array) -> Array {
    let (losses, _) = cross_entropy(logits, labels, &vec![1.0; logits.shape[logits.rank() - 1]], 0.0, None);
    Array::scalar(Real::mean(&losses.items))
}
