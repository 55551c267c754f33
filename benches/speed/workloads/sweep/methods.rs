//! The methods of tensors, in families that share their operands. `benches/pytorch/methods.py` has their twins.

use std::sync::LazyLock;

use situ::options::{Conv1dOptions, Conv2dOptions, CrossEntropyOptions, MultinomialOptions, Pool2dOptions};
use situ::prelude::*;
use situ::{Element, Numeric, Pad, Resize, bf16, f16, s};

use super::operands::*;
use super::{are_finite, workload};
use crate::case::{Case, Checked, Inputs};
use crate::workloads::{EAGER, Set, Unit, Workload};

type Method<E, R> = fn(&Tensor<Auto, E>, &Others<E>) -> Result<Tensor<Auto, R>>;

/// The inputs are the operand, the others, and for a gradient the upstream one.
fn case<E: Element, R: Checked>(
    name: &str,
    values: Values,
    operand: Operand,
    method: Method<E, R>,
) -> Result<Case> {
    let (mut inputs, others, operation) = (Inputs::default(), Others::new(operand), operand.operation(name));
    let x = operand.keep(&mut inputs, values.draw(operand.shape)?)?;
    // This makes the others that it takes.
    _ = method(&x, &others)?;
    others.keep(&mut inputs)?;
    let mut case = if operand.has_gradient {
        // Only `f32` takes gradients, so these casts do nothing.
        operand.gradient(operation, inputs, &x.cast()?, move |x| method(&x.cast()?, &others)?.cast())?
    } else {
        Case::new(operation, inputs, None, move || Ok([method(&x, &others)?]), are_finite)
    };
    // Each side has its own random numbers, so only the shapes can be compared.
    if name.starts_with("random_") {
        case.tolerance = f64::INFINITY;
    }
    Ok(case)
}

fn rows<E: Element, R: Checked>(
    name: &'static str,
    values: Values,
    operands: &[Operand],
    method: Method<E, R>,
) -> impl Iterator<Item = Workload> {
    // Results that must be exact are not floats, and have no gradient.
    let possible = operands.iter().filter(|operand| !operand.has_gradient || R::TOLERANCE > 0.0);
    possible
        .map(move |&operand| workload(operand.row::<E>(name), move || case(name, values, operand, method)))
}

/// Each method of a family, on each of its operands of each type.
macro_rules! families {
    ($({ $($type:ty: $operands:expr;)* } => $methods:tt)*) => {{
        let mut all = Vec::new();
        $($(families!(@of all, $type, $operands, $methods);)*)*
        all.sort_by_key(|row: &Workload| row.name);
        all
    }};
    (@of $all:ident, $type:ty, $operands:expr, { $($name:ident $(of $values:ident)?: $method:expr;)* }) => {
        $($all.extend(rows::<$type, _>(stringify!($name), [$(Values::$values,)? Values::Normal][0], &$operands, $method));)*
    };
}

fn written<E: Element>(whole: &Tensor<Auto, E>, values: Tensor<Auto, E>) -> Result<Tensor<Auto, E>> {
    let mut whole = whole.clone();
    whole.slice_assign(s![..-2, 2..], values).map(|()| whole)
}

fn assigned<E: Element>(
    whole: &Tensor<Auto, E>,
    axis: isize,
    values: Tensor<Auto, E>,
) -> Result<Tensor<Auto, E>> {
    let mut whole = whole.clone();
    whole.assign(axis, 1, values).map(|()| whole)
}

fn top<E: Numeric>(x: &Tensor<Auto, E>, k: usize, others: &Others<E>) -> Result<Tensor<Auto, E>> {
    Ok(x.topk(k.min(others.len), others.axis)?.0)
}

pub static SET: LazyLock<Set> = LazyLock::new(|| Set {
    name: "methods",
    title: "Single methods",
    unit: Unit::Milliseconds,
    peers: EAGER,
    workloads: all().leak(),
});

fn all() -> Vec<Workload> {
    families! {
        // Element functions.
        { f32: [ROWS, ROWS.grad()]; f64: [ROWS]; } => {
            abs: |x, _| x.abs();
            acos of Shares: |x, _| x.acos();
            asin of Shares: |x, _| x.asin();
            atan: |x, _| x.atan();
            atan2: |x, o| x.atan2(o.y());
            cos: |x, _| x.cos();
            cosh: |x, _| x.cosh();
            elu: |x, _| x.elu(1.0);
            erf: |x, _| x.erf();
            exp_m1: |x, _| x.exp_m1();
            gelu_tanh: |x, _| x.gelu_tanh();
            leaky_relu: |x, _| x.leaky_relu(0.1);
            ln of Shares: |x, _| x.ln();
            ln_1p of Shares: |x, _| x.ln_1p();
            log2 of Shares: |x, _| x.log2();
            pow of Shares: |x, o| x.pow(o.y());
            cube: |x, _| x.pow(3);
            root of Shares: |x, _| x.pow(0.5);
            recip of Shares: |x, _| x.recip();
            rem: |x, _| x % 0.75;
            rsqrt of Shares: |x, _| x.rsqrt();
            sin: |x, _| x.sin();
            sinh: |x, _| x.sinh();
            softplus: |x, _| x.softplus();
            sqrt of Shares: |x, _| x.sqrt();
            tan of Shares: |x, _| x.tan();
        }
        { f32: [ROWS, ROWS.grad()]; f64: [ROWS]; bf16: [ROWS]; } => {
            div: |x, o| x / o.y();
            gelu: |x, _| x.gelu();
            sigmoid: |x, _| x.sigmoid();
            silu: |x, _| x.silu();
            square: |x, _| x.pow(2);
            tanh: |x, _| x.tanh();
        }
        { f32: [ROWS]; } => {
            ceil: |x, _| x.ceil();
            floor: |x, _| x.floor();
            round: |x, _| x.round();
            is_finite: |x, _| x.is_finite();
            is_nan: |x, _| x.is_nan();
            ge: |x, o| x.ge(o.y());
            le: |x, o| x.le(o.y());
            lt: |x, o| x.lt(o.y());
            ne: |x, o| x.ne(o.y());
        }
        { f32: [ROWS, ROWS.grad()]; i64: [ROWS]; } => {
            clamp: |x, _| x.clamp(-1, 1);
            maximum: |x, o| x.maximum(o.y());
            minimum: |x, o| x.minimum(o.y());
            neg: |x, _| x.neg();
            sign: |x, _| x.sign();
            sub: |x, o| x - o.y();
            tril: |x, _| x.tril(0);
            triu: |x, _| x.triu(1);
        }
        { i64: [ROWS]; i32: [ROWS]; } => {
            quotient: |x, _| x / 7;
            remainder: |x, _| x % 7;
        }
        { f32: [ROWS, ROWS.grad(), SMALL, TRANSPOSED, CHANNELS_LAST]; f64: [ROWS]; bf16: [ROWS]; } => {
            exp: |x, _| x.exp();
            relu: |x, _| x.relu();
        }
        { f32: [ROWS, ROWS.grad(), SMALL, CHANNELS_LAST]; f64: [ROWS]; bf16: [ROWS]; i64: [ROWS]; i32: [ROWS]; u8: [ROWS]; } => {
            add: |x, o| x + o.y();
            eq: |x, o| x.eq(o.y());
            gt: |x, _| x.gt(1);
            select: |x, o| o.mask().select(x, o.y());
        }
        { f32: [ROWS, COLUMNS, TRIPLES, FEW_COLUMNS, IMAGES, IMAGES.grad(), SMALL_IMAGES, CHANNELS_LAST]; bf16: [ROWS]; } => {
            mul_broadcast: |x, o| x * o.scales();
        }
        { bool: [ROWS]; } => {
            and: |x, o| x.and(o.mask());
            not: |x, _| x.not();
            or: |x, o| x.or(o.mask());
            xor: |x, o| x.xor(o.mask());
            nonzero: |x, _| x.nonzero();
        }

        // Casts and constructors.
        { f64: [ROWS]; f16: [ROWS]; bf16: [ROWS]; i64: [ROWS]; u8: [ROWS, PHOTOS]; bool: [ROWS]; } => {
            to_f32: |x, _| x.cast::<f32>();
        }
        { f32: [ROWS]; } => {
            to_bf16: |x, _| x.cast::<bf16>();
            to_bool: |x, _| x.cast::<bool>();
            to_f16: |x, _| x.cast::<f16>();
            to_f64: |x, _| x.cast::<f64>();
            to_i64: |x, _| x.cast::<i64>();
            arange: |x, _| Tensor::<Auto, i64>::arange(x.len());
            eye: |_, o| Tensor::<Auto>::eye(o.len);
            full: |x, _| Tensor::<Auto>::full(x.shape(), 2.5);
            linspace: |x, _| Tensor::<Auto>::linspace(0, 1, x.len());
            zeros: |x, _| x.zeros_like();
            one_hot: |_, o| o.labels().one_hot(o.len);
            random_dropout: |x, _| x.dropout(0.1);
            random_integers: |x, _| Tensor::<Auto, i64>::randint(0..1000, x.shape())?.cast::<f32>();
            random_normal: |x, _| Tensor::<Auto>::randn(x.shape());
            random_uniform: |x, _| Tensor::<Auto>::rand(x.shape());
            searchsorted: |x, o| o.ramp().searchsorted(x);
        }
        { f32: [ROWS, LONG_ROWS]; } => {
            random_choice of Shares: |x, _| x.multinomial(1);
            random_choices of Shares: |x, _| x.multinomial_with(100, MultinomialOptions::new().replacement(true));
        }

        // Reductions and scans.
        {
            f32: [ROWS, ROWS.grad(), COLUMNS, TRANSPOSED, SHORT_ROWS, FEW_COLUMNS, TRIPLES, VECTOR, SMALL, IMAGES, CHANNELS_LAST];
            f64: [ROWS]; bf16: [ROWS, COLUMNS]; i64: [ROWS];
        } => {
            argmax: |x, o| x.argmax(o.axis);
            cumsum: |x, o| x.cumsum(o.axis);
            max: |x, o| x.max(o.axis);
            sum: |x, o| x.sum(o.axis);
        }
        { f32: [ROWS, ROWS.grad(), COLUMNS, SHORT_ROWS, VECTOR]; } => {
            cumprod of NearOne: |x, o| x.cumprod(o.axis);
            logsumexp: |x, o| x.logsumexp(o.axis);
            mean: |x, o| x.mean(o.axis);
            norm: |x, o| x.norm(o.axis);
            normalize: |x, o| x.normalize(o.axis);
            prod of NearOne: |x, o| x.prod(o.axis);
            var: |x, o| x.var(o.axis);
        }
        { f32: [ROWS, ROWS.grad()]; } => {
            argmin: |x, o| x.argmin(o.axis);
            min: |x, o| x.min(o.axis);
            std: |x, o| x.std(o.axis);
        }
        { f32: [ROWS, TRANSPOSED]; } => {
            max_all: |x, _| x.max_all();
            sum_all of Shares: |x, _| x.sum_all();
        }
        { f32: [IMAGES, IMAGES.grad(), SMALL_IMAGES, CHANNELS_LAST]; } => {
            max_over: |x, _| x.max_over([0, 2, 3]);
            mean_over: |x, _| x.mean_over([0, 2, 3]);
            var_over: |x, _| x.var_over([0, 2, 3]);
        }
        { bool: [ROWS, COLUMNS, SHORT_ROWS]; } => {
            all: |x, o| x.all(o.axis);
            any: |x, o| x.any(o.axis);
        }

        // Functions of rows, and losses.
        { f32: [ROWS, ROWS.grad(), COLUMNS, SHORT_ROWS, TRIPLES, LONG_ROWS, SMALL, IMAGES, IMAGES.grad()]; f64: [ROWS]; bf16: [ROWS]; } => {
            log_softmax: |x, o| x.log_softmax(o.axis);
            softmax: |x, o| x.softmax(o.axis);
        }
        { f32: [ROWS, ROWS.grad(), SHORT_ROWS, LONG_ROWS, SMALL]; f64: [ROWS]; bf16: [ROWS]; } => {
            layer_norm: |x, o| x.layer_norm(o.scales(), o.scales(), 1e-5);
            rms_norm: |x, o| x.rms_norm(o.scales(), 1e-5);
        }
        { f32: [ROWS, ROWS.grad(), SHORT_ROWS, SHORT_ROWS.grad(), LONG_ROWS.grad(), SMALL.grad(), IMAGES, IMAGES.grad()]; } => {
            cross_entropy: |x, o| x.cross_entropy_with(o.labels(), CrossEntropyOptions::new().class_axis(o.axis));
        }
        { f32: [ROWS, ROWS.grad()]; } => {
            bce_with_logits: |x, o| x.bce_with_logits(o.y());
            huber: |x, o| x.huber(o.y(), 1.0);
            kl_div: |x, o| x.kl_div(o.y());
            l1: |x, o| x.l1(o.y());
            mse: |x, o| x.mse(o.y());
            nll: |x, o| x.nll(o.labels());
            smoothed_cross_entropy: |x, o| x.cross_entropy_with(o.labels(), CrossEntropyOptions::new().label_smoothing(0.1));
        }

        // Orders.
        { f32: [ROWS, ROWS.grad(), COLUMNS, SHORT_ROWS, LONG_ROWS, VECTOR]; i64: [ROWS]; } => {
            sort: |x, o| Ok(x.sort(o.axis)?.0);
            top_2: |x, o| top(x, 2, o);
            top_50: |x, o| top(x, 50, o);
        }
        { f32: [ROWS]; } => {
            sort_descending: |x, o| Ok(x.sort_descending(o.axis)?.0);
            top_1: |x, o| top(x, 1, o);
        }

        // Ids.
        { f32: [ROWS, ROWS.grad(), COLUMNS, COLUMNS.grad(), TRIPLES, FEW_COLUMNS, LONG_ROWS, VECTOR, SMALL]; } => {
            gather: |x, o| x.gather(o.axis, o.ids());
            index_add: |x, o| o.y().index_add(o.axis, o.picks(), x);
            index_select: |x, o| x.index_select(o.axis, o.picks());
            scatter_add: |x, o| o.y().scatter_add(o.axis, o.ids(), x);
        }
        { f32: [ROWS, ROWS.grad(), COLUMNS]; } => {
            scatter: |x, o| o.y().scatter(o.axis, o.ids(), x);
        }
        { f32: [ROWS, ROWS.grad()]; } => {
            embedding: |x, o| x.index_select(0, o.picks().reshape([32, 32])?);
            masked_select: |x, o| x.masked_select(o.mask());
        }

        // Copies in another arrangement.
        { f32: [ROWS, ROWS.grad(), COLUMNS, TRIPLES, IMAGES]; } => {
            assign: |x, o| assigned(o.y(), o.axis, x.narrow(o.axis, 0, o.len - 1)?);
            concat: |x, o| Tensor::concat(&[x, o.y()], o.axis);
            flip: |x, o| x.flip(o.axis);
            narrow: |x, o| x.narrow(o.axis, 1, o.len - 1)?.mul(2);
            repeat_interleave: |x, o| x.repeat_interleave(2, o.axis);
            roll: |x, o| x.roll(100, o.axis);
            stack: |x, o| Tensor::stack(&[x, o.y()], o.axis + 1);
        }
        { f32: [ROWS, ROWS.grad()]; } => {
            chunk: |x, o| Tensor::concat_all(x.chunk(4, o.axis)?, 0);
            slice: |x, _| x.slice(s![1..-1, ..;2])?.contiguous();
            slice_assign: |x, o| written(o.y(), x.slice(s![1..-1, 1..-1])?);
            split: |x, _| Tensor::concat_all(x.split([256, 768], 1)?.iter().rev(), 1);
            stack_many: |x, _| Tensor::stack_all(x.reshape([16, 256, 256])?.unbind(0)?, 2);
            tile: |x, _| x.tile([2]);
        }
        { f32: [CHANNELS_LAST, PHOTOS]; bf16: [TRANSPOSED]; f64: [TRANSPOSED]; u8: [PHOTOS]; } => {
            contiguous: |x, _| x.contiguous();
        }
        { f32: [IMAGES, SMALL_IMAGES, Operand::new("planes", &[8, 3, 224, 224], 1)]; } => {
            channels_last: |x, _| x.permute([0, 2, 3, 1])?.contiguous();
        }
        { f32: [HEADS]; } => {
            join_heads: |x, _| x.transpose(1, 2)?.flatten(2, 3);
        }

        // Images.
        { f32: [IMAGES, IMAGES.grad()]; } => {
            diagonal: |x, _| x.diagonal(0)?.contiguous();
            pad_circular: |x, _| x.pad([(2, 2); 2], Pad::Circular);
            pad_constant: |x, _| x.pad([(2, 2); 2], Pad::Constant(0.0));
            pad_reflect: |x, _| x.pad([(2, 2); 2], Pad::Reflect);
            pad_replicate: |x, _| x.pad([(2, 2); 2], Pad::Replicate);
            resize_bicubic: |x, _| x.resize([48, 48], Resize::Bicubic);
            resize_bilinear: |x, _| x.resize([128, 128], Resize::Bilinear);
            resize_nearest: |x, _| x.resize([128, 128], Resize::Nearest);
            unbind: |x, _| Tensor::stack_all(x.unbind(0)?, 1);
            adaptive_pool: |x, _| x.adaptive_avg_pool2d([7, 7]);
            ceil_pool: |x, _| x.avg_pool2d_with(3, Pool2dOptions::new().stride(2).ceil_mode(true));
        }
        { f32: [IMAGES, IMAGES.grad(), CHANNELS_LAST, CHANNELS_LAST.grad(), SMALL_IMAGES]; } => {
            avg_pool_2: |x, _| x.avg_pool2d(2);
            avg_pool_3: |x, _| x.avg_pool2d_with(3, Pool2dOptions::new().stride(1).padding(1));
            global_pool: |x, _| x.adaptive_avg_pool2d([1, 1]);
            max_pool_2: |x, _| x.max_pool2d(2);
        }
        { f32: [STEM, STEM.grad(), STEM.channels_last("stem_last"), STEM.channels_last("stem_last").grad(), SMALL_IMAGES]; } => {
            max_pool_3: |x, _| x.max_pool2d_with(3, Pool2dOptions::new().stride(2).padding(1));
        }

        // Products.
        { f32: [IMAGES, IMAGES.grad(), CHANNELS_LAST, SMALL_IMAGES]; } => {
            conv_1x1: |x, o| x.conv2d(o.weight(&[64, o.len, 1, 1]));
            conv_3x3: |x, o| x.conv2d_with(o.weight(&[32, o.len, 3, 3]), Conv2dOptions::new().padding(1));
            conv_depthwise: |x, o| x.conv2d_with(o.weight(&[o.len, 1, 3, 3]), Conv2dOptions::new().padding(1).groups(o.len));
            conv_strided: |x, o| x.conv2d_with(o.weight(&[64, o.len, 3, 3]), Conv2dOptions::new().padding(1).stride(2));
        }
        { f32: [IMAGES]; } => {
            conv_dilated: |x, o| x.conv2d_with(o.weight(&[32, o.len, 3, 3]), Conv2dOptions::new().dilation(2));
            conv_signals: |x, o| x.flatten(2, 3)?.conv1d_with(o.weight(&[32, o.len, 4]), Conv1dOptions::new().stride(2));
            conv_transposed: |x, o| x.conv_transpose2d(o.weight(&[o.len, 16, 3, 3]));
        }
        { f32: [ROWS, ROWS.grad(), TRANSPOSED, SHORT_ROWS, LONG_ROWS, SMALL]; f64: [ROWS]; } => {
            matmul: |x, o| x.matmul(o.weight(&[o.len, 64]));
        }
        { f32: [HEADS]; bf16: [HEADS]; } => {
            one_query: |x, o| x.narrow(2, 0, 1)?.attention(o.y(), o.y());
        }
        { f32: [HEADS, HEADS.grad()]; } => {
            attention: |x, o| x.attention(o.y(), o.y());
            causal_attention: |x, o| x.causal_attention(o.y(), o.y());
            masked_attention: |x, o| x.masked_attention(o.y(), o.y(), o.mask().reshape([2, 4, 256, 256])?.narrow(0, 0, 1)?.narrow(1, 0, 1)?);
            einsum: |x, o| Tensor::einsum("bhqd,bhkd->bhqk", &[x, o.y()]);
        }
    }
}
