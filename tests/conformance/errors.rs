//! Bad input to each method is an error of the right kind at the caller's line, and the next call works.

use situ::ErrorKind::{IndexOutOfRange, InvalidArgument, Shape};
use situ::options::{
    Conv1dOptions, Conv2dOptions, ConvTranspose2dOptions, CrossEntropyOptions, Pool2dOptions,
};
use situ::{Device, Error, ErrorKind, INFER, Pad, Resize, Result, Tensor, nn, s};

use crate::harness::assert_fails;
use crate::support::on_every_device;

on_every_device!(
    every_axis_is_checked,
    every_operand_must_broadcast,
    views_and_joins_check_their_shapes,
    slices_and_cuts_must_lie_inside_their_axes,
    borders_and_images_check_their_sizes,
    an_equation_must_fit_its_operands,
    scatters_searches_and_pair_losses_check_their_operands,
    products_and_losses_check_their_shapes,
    windows_check_their_shapes_and_options,
    rarer_windows_and_norms_check_theirs,
    arguments_out_of_range_are_named,
    sizes_that_overflow_are_refused,
    an_operand_that_failed_keeps_its_own_line,
);

fn ones<D: Device>(shape: &[usize]) -> Tensor<D> {
    Tensor::ones(shape).expect("a small tensor can be made")
}

fn assert_still_works<D: Device>() -> Result<()> {
    ones::<D>(&[2, 3]).sum_all()?.item().map(|sum| assert_eq!(sum, 6.0))
}

fn every_axis_is_checked<D: Device>() -> Result<()> {
    let (x, ids) = (ones::<D>(&[2, 3]), Tensor::<D, i64>::zeros([2, 3])?);
    for axis in [3, -4, isize::MAX, isize::MIN] {
        let words = [&format!("axis {axis}")[..], "[2, 3]"];
        assert_fails(x.dim(axis), Shape, &words);
        assert_fails(x.flatten(axis, -1), Shape, &words);
        assert_fails(x.flatten(0, axis), Shape, &words);
        assert_fails(x.transpose(axis, 0), Shape, &words);
        assert_fails(x.transpose(0, axis), Shape, &words);
        assert_fails(x.permute([0, axis]), Shape, &words);
        assert_fails(x.narrow(axis, 0, 1), Shape, &words);
        assert_fails(x.squeeze(axis), Shape, &words);
        assert_fails(x.unsqueeze(axis), Shape, &words);
        assert_fails(x.chunk(2, axis), Shape, &words);
        assert_fails(x.chunks::<2>(axis), Shape, &words);
        assert_fails(Tensor::concat(&[&x], axis), Shape, &words);
        assert_fails(Tensor::stack(&[&x], axis), Shape, &words);
        assert_fails(x.clone().assign(axis, 0, &x), Shape, &words);
        assert_fails(x.sum(axis), Shape, &words);
        assert_fails(x.mean(axis), Shape, &words);
        assert_fails(x.max(axis), Shape, &words);
        assert_fails(x.min(axis), Shape, &words);
        assert_fails(x.argmax(axis), Shape, &words);
        assert_fails(x.argmin(axis), Shape, &words);
        assert_fails(x.var(axis), Shape, &words);
        assert_fails(x.any(axis), Shape, &words);
        assert_fails(x.all(axis), Shape, &words);
        assert_fails(x.cumsum(axis), Shape, &words);
        assert_fails(x.softmax(axis), Shape, &words);
        assert_fails(x.log_softmax(axis), Shape, &words);
        assert_fails(x.index_select(axis, &ids), Shape, &words);
        assert_fails(x.gather(axis, &ids), Shape, &words);
        assert_fails(x.scatter_add(axis, &ids, &x), Shape, &words);
        assert_fails(x.scatter(axis, &ids, &x), Shape, &words);
        assert_fails(x.index_add(axis, &ids, 1), Shape, &words);
        assert_fails(x.unbind(axis), Shape, &words);
        assert_fails(x.split([2], axis), Shape, &words);
        assert_fails(Tensor::concat_all([&x], axis), Shape, &words);
        assert_fails(Tensor::stack_all([&x], axis), Shape, &words);
        assert_fails(x.flip(axis), Shape, &words);
        assert_fails(x.roll(1, axis), Shape, &words);
        assert_fails(x.repeat_interleave(2, axis), Shape, &words);
        assert_fails(x.sum_over([0, axis]), Shape, &words);
        assert_fails(x.mean_keep([axis]), Shape, &words);
        assert_fails(x.max_over([axis]), Shape, &words);
        assert_fails(x.min_keep([axis]), Shape, &words);
        assert_fails(x.var_over([axis]), Shape, &words);
        assert_fails(x.prod(axis), Shape, &words);
        assert_fails(x.cumprod(axis), Shape, &words);
        assert_fails(x.std(axis), Shape, &words);
        assert_fails(x.norm(axis), Shape, &words);
        assert_fails(x.logsumexp(axis), Shape, &words);
        assert_fails(x.cross_entropy_with(&ids, CrossEntropyOptions::new().class_axis(axis)), Shape, &words);
    }
    assert_fails(x.sum(2), Shape, &["-2..=1"]);
    assert_still_works::<D>()
}

fn every_operand_must_broadcast<D: Device>() -> Result<()> {
    let (x, y, words) = (ones::<D>(&[2, 3]), ones::<D>(&[2]), ["[2, 3]", "[2]"]);
    let (mask, other_mask) = (x.gt(0)?, y.gt(0)?);
    assert_fails(&x + &y, Shape, &words);
    assert_fails(x.clone() - y.clone(), Shape, &words);
    assert_fails(&x * &x * &y, Shape, &words);
    assert_fails(&x / y.exp(), Shape, &words);
    assert_fails(x.add(&y), Shape, &words);
    assert_fails(x.sub(&y), Shape, &words);
    assert_fails(x.mul(&y), Shape, &words);
    assert_fails(x.div(&y), Shape, &words);
    assert_fails(x.pow(&y), Shape, &words);
    assert_fails(&x % &y, Shape, &words);
    assert_fails(x.atan2(&y), Shape, &words);
    assert_fails(x.masked_select(&other_mask), Shape, &words);
    assert_fails(mask.xor(&other_mask), Shape, &words);
    assert_fails(x.maximum(&y), Shape, &words);
    assert_fails(x.minimum(&y), Shape, &words);
    assert_fails(x.eq(&y), Shape, &words);
    assert_fails(x.ne(&y), Shape, &words);
    assert_fails(x.lt(&y), Shape, &words);
    assert_fails(x.le(&y), Shape, &words);
    assert_fails(x.gt(&y), Shape, &words);
    assert_fails(x.ge(&y), Shape, &words);
    assert_fails(x.clamp(0, &y), Shape, &words);
    assert_fails(mask.and(&other_mask), Shape, &words);
    assert_fails(mask.or(&other_mask), Shape, &words);
    assert_fails(mask.select(&x, &y), Shape, &words);
    assert_still_works::<D>()
}

fn views_and_joins_check_their_shapes<D: Device>() -> Result<()> {
    let (x, y, empty) = (ones::<D>(&[2, 3]), ones::<D>(&[3, 2]), ones::<D>(&[0, 3]));
    assert_fails(Tensor::<D>::from_vec(vec![1.0; 5], [2, 3]), Shape, &["5", "[2, 3]"]);
    assert_fails(Tensor::<D>::from_slice(&[], []), Shape, &["[]"]);
    assert_fails(x.item(), Shape, &["[2, 3]"]);
    assert_fails(x.dims::<3>(), Shape, &["3 axes", "[2, 3]"]);
    assert_fails(x.reshape([4]), Shape, &["[2, 3]", "[4]"]);
    assert_fails(x.flatten(1, 0), Shape, &["[2, 3]"]);
    assert_fails(x.permute([0, 0]), Shape, &["[0, 0]"]);
    assert_fails(x.permute([1]), Shape, &["[1]"]);
    assert_fails(x.narrow(1, 2, 4), Shape, &["start 2", "length 4", "size 3"]);
    assert_fails(x.broadcast_to([3]), Shape, &["[2, 3]", "[3]"]);
    assert_fails(x.chunks::<3>(0), Shape, &["2 parts"]);
    assert_fails(Tensor::concat(&[&x, &y], 0), Shape, &["[2, 3]", "[3, 2]"]);
    assert_fails(Tensor::concat(&[&ones::<D>(&[])], 0), Shape, &["[]"]);
    assert_fails(Tensor::stack(&[&x, &y], 0), Shape, &["[2, 3]", "[3, 2]"]);
    assert_fails(x.clone().assign(0, 0, &y), Shape, &["[2, 3]", "[3, 2]"]);
    assert_fails(x.clone().assign(0, 1, &x), Shape, &["start 1"]);
    assert_fails(ones::<D>(&[3]).tril(0), Shape, &["[3]"]);
    assert_fails(ones::<D>(&[]).triu(0), Shape, &["[]"]);
    assert_fails(empty.max(0), Shape, &["[0, 3]"]);
    assert_fails(empty.argmin(0), Shape, &["[0, 3]"]);
    assert_fails(empty.max_all(), Shape, &["[0, 3]"]);
    assert_fails(empty.min_all(), Shape, &["[0, 3]"]);
    assert_still_works::<D>()
}

fn slices_and_cuts_must_lie_inside_their_axes<D: Device>() -> Result<()> {
    let (mut x, none) = (ones::<D>(&[2, 3]), Vec::<Tensor<D>>::new());
    assert_fails(x.slice(s![.., 1..4]), Shape, &["1..4", "size 3", "axis 1", "[2, 3]"]);
    assert_fails(x.slice(s![-3..;2]), Shape, &["-3..;2", "size 2"]);
    assert_fails(x.slice(s![3..]), Shape, &["3.."]);
    assert_fails(x.slice(s![..=2]), Shape, &["..=2"]);
    assert_fails(x.slice(s![i64::MIN..=i64::MAX]), Shape, &["axis 0"]);
    assert_fails(x.slice(s![..usize::MAX]), Shape, &["axis 0"]);
    assert_fails(x.slice(s![0, .., 0]), Shape, &["[0, .., 0]", "3 axes", "[2, 3]"]);
    assert_fails(x.slice(s![2]), IndexOutOfRange, &["index 2", "axis 0", "[2, 3]"]);
    assert_fails(x.slice(s![0, -4]), IndexOutOfRange, &["index -4", "axis 1"]);
    assert_fails(x.slice(s![..;0]), InvalidArgument, &["..;0"]);
    assert_fails(x.slice(s![..;-1]), InvalidArgument, &["..;-1", "flip"]);
    assert_fails(x.slice_assign(s![..3], 0), Shape, &["slice_assign", "..3"]);
    assert_fails(x.slice_assign(s![.., 0], ones::<D>(&[2, 1])), Shape, &["[2, 1]", "[2]", "[.., 0]"]);
    assert_eq!(x.to_vec()?, [1.0; 6]);
    assert_fails(x.reshape([4, INFER]), Shape, &["[2, 3]", "[4, INFER]", "4 does not divide 6"]);
    assert_fails(x.reshape([INFER, INFER]), Shape, &["only one"]);
    assert_fails(ones::<D>(&[0, 3]).reshape([0, INFER]), Shape, &["[0, INFER]"]);
    assert_fails(x.broadcast_to([INFER, 3]), Shape, &["only `reshape`"]);
    assert_fails(x.split([1, 1], 1), Shape, &["[1, 1]", "add up to 2", "has 3"]);
    assert_fails(x.split([usize::MAX, 4], 1), Shape, &["has 3"]);
    assert_fails(ones::<D>(&[]).unbind(0), Shape, &["no axes"]);
    assert_fails(ones::<D>(&[3]).diagonal(0), Shape, &["[3]"]);
    assert_fails(Tensor::concat_all(&none, 0), InvalidArgument, &["at least one"]);
    assert_fails(Tensor::stack_all([x.clone(), ones::<D>(&[3])], 0), Shape, &["[2, 3]", "[3]"]);
    assert_fails(x.sum_over([1, -1]), Shape, &["[1, -1]", "twice"]);
    assert_fails(ones::<D>(&[2, 3, 0]).max_over([0, 2]), Shape, &["[2, 3, 0]"]);
    assert_fails(ones::<D>(&[2, 3, 0]).min_keep([1, 2]), Shape, &["[2, 3, 0]"]);
    assert_still_works::<D>()
}

fn borders_and_images_check_their_sizes<D: Device>() -> Result<()> {
    let (x, empty) = (ones::<D>(&[2, 3]), ones::<D>(&[2, 0]));
    assert_fails(x.pad([(1, 1); 3], Pad::Constant(0.0)), Shape, &["3 axes", "[2, 3]"]);
    assert_fails(x.pad([(0, 2), (0, 0)], Pad::Reflect), Shape, &["axis 0", "border of 2", "Reflect"]);
    assert_fails(x.pad([(4, 0)], Pad::Circular), Shape, &["axis 1", "border of 4"]);
    assert_fails(empty.pad([(1, 0)], Pad::Replicate), Shape, &["[2, 0]"]);
    assert_fails(ones::<D>(&[3]).resize([2, 2], Resize::Nearest), Shape, &["[3]"]);
    assert_fails(x.resize([0, 2], Resize::Bilinear), Shape, &["[0, 2]"]);
    assert_fails(empty.resize([2, 2], Resize::Bicubic), Shape, &["[2, 0]"]);
    assert_still_works::<D>()
}

fn an_equation_must_fit_its_operands<D: Device>() -> Result<()> {
    let x = &ones::<D>(&[2, 3]);
    let words = ["ij,jk->ik", "`j` is 3 in operand 0", "2 in operand 1"];
    assert_fails(Tensor::einsum("ij,jk->ik", &[x, x]), Shape, &words);
    assert_fails(Tensor::einsum("...j,j...", &[x, x]), Shape, &["[2, 3]"]);
    assert_fails(Tensor::einsum("ijk", &[x]), Shape, &["3 axes", "[2, 3]"]);
    assert_fails(Tensor::einsum("i", &[x]), Shape, &["[2, 3]"]);
    assert_fails(Tensor::einsum("ii", &[x]), Shape, &["`i` repeats", "[2, 3]"]);
    assert_fails(Tensor::einsum("ij,jk", &[x]), InvalidArgument, &["2 operands"]);
    assert_fails(Tensor::<D>::einsum("", &[]), InvalidArgument, &["0 were given"]);
    assert_fails(Tensor::einsum("ij->k", &[x]), InvalidArgument, &["`k`"]);
    assert_fails(Tensor::einsum("ij->ii", &[x]), InvalidArgument, &["`i` twice"]);
    for malformed in ["i1", "i..", "...i...", "ij->i->j", "ij>i", "ij->i,j", "iß"] {
        assert_fails(Tensor::einsum(malformed, &[x]), InvalidArgument, &[malformed, "only letters"]);
    }
    assert_still_works::<D>()
}

fn scatters_searches_and_pair_losses_check_their_operands<D: Device>() -> Result<()> {
    let (x, y) = (ones::<D>(&[2, 3]), ones::<D>(&[3]));
    let (ids, bad) = (Tensor::<D, i64>::zeros([2, 2])?, Tensor::<D, i64>::from_slice(&[0, 3], [2])?);
    assert_fails(x.scatter(1, &bad, 0), Shape, &["scatter:", "[2]", "[2, 3]"]);
    assert_fails(x.scatter(1, &ids, ones::<D>(&[2, 1])), Shape, &["[2, 1]", "[2, 2]"]);
    assert_fails(y.scatter(0, &bad, 0), IndexOutOfRange, &["index 3", "position 1"]);
    assert_fails(x.index_add(1, &ids, &x), Shape, &["[2, 2, 2]", "[2, 3]"]);
    assert_fails(x.index_add(1, &bad, 1), IndexOutOfRange, &["index 3"]);
    assert_fails(bad.one_hot(3), IndexOutOfRange, &["label 3", "0..=2"]);
    assert_fails(bad.neg()?.one_hot(4), IndexOutOfRange, &["label -3"]);
    assert_fails(x.searchsorted(&y), Shape, &["[3]", "[2, 3]"]);
    assert_fails(ones::<D>(&[]).searchsorted(1), Shape, &["[]"]);
    assert_fails(x.l1(&y), Shape, &["[2, 3]", "[3]"]);
    assert_fails(x.huber(&y, 1.0), Shape, &["[2, 3]", "[3]"]);
    assert_fails(x.kl_div(&y), Shape, &["[2, 3]", "[3]"]);
    for delta in [0.0, f64::NAN] {
        assert_fails(x.huber(&x, delta), InvalidArgument, &[&delta.to_string()]);
    }
    assert_fails(x.nll(&ids), Shape, &["[2, 3]", "[2, 2]"]);
    assert_fails(x.nll(&bad), IndexOutOfRange, &["label 3"]);
    let options = CrossEntropyOptions::new().class_axis(0);
    assert_fails(x.cross_entropy_with(&bad, options), Shape, &["axis 0", "[3]", "[2]"]);
    assert_still_works::<D>()
}

fn products_and_losses_check_their_shapes<D: Device>() -> Result<()> {
    let (x, y, stack) = (ones::<D>(&[2, 3]), ones::<D>(&[3, 2]), ones::<D>(&[4, 3, 3]));
    let (ids, labels) = (Tensor::<D, i64>::zeros([3, 2])?, Tensor::<D, i64>::zeros([2])?);
    assert_fails(x.matmul(&x), Shape, &["[2, 3]", "3 and 2"]);
    assert_fails(x.matmul(2.0), Shape, &["scalar"]);
    assert_fails(stack.matmul(ones::<D>(&[2, 3, 3])), Shape, &["[4, 3, 3]", "[2, 3, 3]"]);
    assert_fails(x.gather(1, &ids), Shape, &["[3, 2]", "[2, 3]"]);
    assert_fails(x.gather(0, &labels), Shape, &["[2]", "[2, 3]"]);
    assert_fails(x.scatter_add(0, &ids, &x), Shape, &["[3, 2]", "[2, 3]"]);
    assert_fails(x.layer_norm(ones::<D>(&[2]), 0, 1e-5), Shape, &["[2]", "[2, 3]"]);
    assert_fails(ones::<D>(&[]).layer_norm(1, 0, 1e-5), Shape, &["[]"]);
    assert_fails(x.attention(&y, &y), Shape, &["width 3"]);
    assert_fails(x.attention(1.0, &x), Shape, &["length, width"]);
    assert_fails(x.causal_attention(&x, &y), Shape, &["2 keys", "3 values"]);
    assert_fails(x.masked_attention(&x, &x, y.gt(0)), Shape, &["[3, 2]", "[2, 2]"]);
    assert_fails(ones::<D>(&[2, 1]).mse(ones::<D>(&[2])), Shape, &["[2, 1]", "[2]"]);
    assert_fails(x.bce_with_logits(ones::<D>(&[3])), Shape, &["[2, 3]", "[3]"]);
    assert_fails(ones::<D>(&[2, 0]).cross_entropy(&labels), Shape, &["[2, 0]"]);
    let options = CrossEntropyOptions::new().class_weights(&ones::<D>(&[4]));
    assert_fails(x.cross_entropy_with(&labels, options), Shape, &["[3]", "[4]"]);
    assert_fails(nn::Linear::<D>::new(4, 1)?.forward(&x), Shape, &["[1, 4]", "[2, 3]"]);
    assert_fails(nn::Linear::from_parts(situ::Param::new(stack), None), Shape, &["[4, 3, 3]"]);
    assert_still_works::<D>()
}

fn windows_check_their_shapes_and_options<D: Device>() -> Result<()> {
    let (x, w) = (ones::<D>(&[1, 2, 4, 4]), ones::<D>(&[3, 2, 3, 3]));
    let (conv, pool) = (Conv2dOptions::new(), Pool2dOptions::new());
    assert_fails(x.conv2d(ones::<D>(&[3, 1, 3, 3])), Shape, &["2 channels"]);
    assert_fails(x.conv2d(ones::<D>(&[3, 3])), Shape, &["[3, 3]"]);
    assert_fails(ones::<D>(&[4, 4]).conv2d(&w), Shape, &["[4, 4]"]);
    assert_fails(x.conv2d_with(&w, conv.dilation(2)), Shape, &["does not fit"]);
    assert_fails(x.conv2d_with(&w, conv.groups(2)), Shape, &["2 groups"]);
    assert_fails(x.conv2d_with(&w, conv.groups(0)), InvalidArgument, &["group"]);
    assert_fails(x.conv2d_with(&w, conv.stride(0)), InvalidArgument, &["stride [0, 0]"]);
    assert_fails(x.conv2d_with(&w, conv.dilation(0)), InvalidArgument, &["dilation [0, 0]"]);
    assert_fails(x.conv2d_with(&w, conv.padding(usize::MAX)), Shape, &[]);
    assert_fails(x.conv2d_with(&w, conv.padding(1 << 40)), Shape, &["overflows"]);
    assert_fails(x.conv2d_with(&w, conv.dilation(usize::MAX)), Shape, &[]);
    assert_fails(x.max_pool2d(5), Shape, &["[5, 5]", "[4, 4]"]);
    assert_fails(x.avg_pool2d(usize::MAX), Shape, &["[4, 4]"]);
    assert_fails(x.max_pool2d(0), InvalidArgument, &["[0, 0]"]);
    assert_fails(x.max_pool2d_with(2, pool.padding(2)), InvalidArgument, &["padding"]);
    assert_fails(x.avg_pool2d_with(2, pool.stride(0)), InvalidArgument, &["stride"]);
    assert_eq!(x.conv2d_with(&w, conv.stride(usize::MAX))?.to_vec()?, [18.0; 3]);
    assert_eq!(x.max_pool2d_with(2, pool.stride(usize::MAX))?.to_vec()?, [1.0; 2]);
    Ok(())
}

fn rarer_windows_and_norms_check_theirs<D: Device>() -> Result<()> {
    let (x, w, options) = (ones::<D>(&[1, 2, 4]), ones::<D>(&[3, 2, 3]), Conv1dOptions::new());
    assert_fails(x.conv1d(ones::<D>(&[3, 1, 3])), Shape, &["conv1d of [1, 2, 4]", "2 channels"]);
    assert_fails(x.conv1d(ones::<D>(&[3, 2, 1, 3])), Shape, &["[3, 2, 1, 3]"]);
    assert_fails(ones::<D>(&[1, 2, 1, 4]).conv1d(&w), Shape, &["[1, 2, 1, 4]"]);
    assert_fails(x.conv1d_with(&w, options.dilation(2)), Shape, &["does not fit"]);
    assert_fails(x.conv1d_with(&w, options.stride(0)), InvalidArgument, &["stride"]);

    assert_fails(x.rms_norm(ones::<D>(&[2]), 1e-5), Shape, &["[2]", "[1, 2, 4]"]);
    assert_fails(ones::<D>(&[]).rms_norm(1, 1e-5), Shape, &["[]"]);
    assert_fails(x.rms_norm(1, f64::NAN), InvalidArgument, &["NaN"]);
    assert_fails(x.normalize(3), Shape, &["normalize: axis 3"]);

    let (x, w, options) = (ones::<D>(&[1, 2, 4, 4]), ones::<D>(&[2, 3, 3, 3]), ConvTranspose2dOptions::new());
    for (options, kind, word) in [
        (options.groups(0), InvalidArgument, "group"),
        (options.groups(3), Shape, "3 groups"),
        (options.stride(0), InvalidArgument, "stride [0, 0]"),
        (options.stride(2).output_padding(2), InvalidArgument, "output padding"),
        (options.padding(3), Shape, "no pixels"),
        (options.padding(usize::MAX), Shape, "no pixels"),
        (options.stride(usize::MAX), Shape, "too many"),
        (options.dilation(1 << 40), Shape, "overflows"),
    ] {
        assert_fails(x.conv_transpose2d_with(&w, options), kind, &[word]);
    }
    assert_fails(x.conv_transpose2d(ones::<D>(&[3, 2, 3, 3])), Shape, &["2 channels"]);
    assert_fails(x.conv_transpose2d(ones::<D>(&[2, 3, 3])), Shape, &["[2, 3, 3]"]);
    assert_fails(ones::<D>(&[2, 0, 4]).conv_transpose2d(&w), Shape, &["[2, 0, 4]"]);

    let pool = Pool2dOptions::new().ceil_mode(true);
    assert_fails(x.max_pool2d_with(6, pool.stride(2)), Shape, &["[6, 6]", "[4, 4]"]);
    assert_fails(x.avg_pool2d_with(usize::MAX, pool), Shape, &["[4, 4]"]);
    assert_fails(x.avg_pool2d_with(0, pool), InvalidArgument, &["[0, 0]"]);
    assert_eq!(x.avg_pool2d_with(2, pool.stride(usize::MAX))?.to_vec()?, [1.0; 2]);
    assert_fails(ones::<D>(&[4, 4]).adaptive_avg_pool2d([1, 1]), Shape, &["[4, 4]"]);
    assert_fails(ones::<D>(&[2, 0, 4]).adaptive_avg_pool2d([1, 1]), Shape, &["[2, 0, 4]"]);
    assert_fails(x.adaptive_avg_pool2d([usize::MAX, 2]), Shape, &["overflows"]);
    assert_still_works::<D>()
}

fn arguments_out_of_range_are_named<D: Device>() -> Result<()> {
    let (x, labels, none): (_, _, [&Tensor<D>; 0]) = (ones::<D>(&[2, 3]), Tensor::<D, u8>::zeros([2])?, []);
    assert_fails(Tensor::<D, u8>::arange(257), InvalidArgument, &["256", "u8"]);
    assert_fails(Tensor::<D, i32>::randint(3..3, [1]), InvalidArgument, &["3..3"]);
    assert_fails(Tensor::<D, i64>::randint(.., [1]), InvalidArgument, &["too wide"]);
    assert_fails(x.chunk(0, 0), InvalidArgument, &["0 parts"]);
    assert_fails(Tensor::concat(&none, 0), InvalidArgument, &["at least one"]);
    assert_fails(Tensor::stack(&none, 0), InvalidArgument, &["at least one"]);
    for bad in [-0.5, f64::NAN] {
        assert_fails(x.layer_norm(1, 0, bad), InvalidArgument, &[&bad.to_string()]);
        let options = CrossEntropyOptions::new().label_smoothing(bad);
        assert_fails(x.cross_entropy_with(&labels, options), InvalidArgument, &[&bad.to_string()]);
    }
    assert_still_works::<D>()
}

fn sizes_that_overflow_are_refused<D: Device>() -> Result<()> {
    let (x, words) = (ones::<D>(&[1]), ["overflows"]);
    for shape in [&[usize::MAX][..], &[1 << 32, 1 << 32], &[0, 1 << 62, 4]] {
        assert_fails(Tensor::<D>::from_slice(&[], shape), Shape, &words);
        assert_fails(Tensor::<D>::zeros(shape), Shape, &words);
        assert_fails(Tensor::<D>::ones(shape), Shape, &words);
        assert_fails(Tensor::<D>::full(shape, 2.0), Shape, &words);
        assert_fails(Tensor::<D>::rand(shape), Shape, &words);
        assert_fails(Tensor::<D>::randn(shape), Shape, &words);
        assert_fails(Tensor::<D, u8>::randint(0..2, shape), Shape, &words);
        assert_fails(Tensor::<D>::from_fn(shape, |_| 0.0), Shape, &words);
        assert_fails(x.reshape(shape), Shape, &words);
        assert_fails(x.reshape([shape, &[INFER]].concat()), Shape, &words);
        assert_fails(x.tile(shape), Shape, &words);
        assert_fails(x.broadcast_to(shape), Shape, &words);
    }
    let (row, column) = (x.broadcast_to([1, 1 << 62])?, x.broadcast_to([1 << 62, 1])?);
    assert_fails(Tensor::<D>::arange(usize::MAX), Shape, &words);
    assert_fails(Tensor::<D>::eye(1 << 32), Shape, &words);
    assert_fails(Tensor::<D>::linspace(0, 1, usize::MAX), Shape, &words);
    assert_fails(Tensor::<D, u8>::zeros([2])?.one_hot(usize::MAX), Shape, &words);
    assert_fails(row.repeat_interleave(8, 1), Shape, &words);
    assert_fails(x.pad([(usize::MAX, 2)], Pad::Replicate), Shape, &words);
    assert_fails(x.unsqueeze(0)?.resize([1 << 32, 1 << 32], Resize::Nearest), Shape, &words);
    assert_fails(Tensor::einsum("ij,kl->ijkl", &[&column, &row]), Shape, &words);
    assert_fails(nn::Linear::<D>::new(1 << 32, 1 << 32), Shape, &words);
    assert_fails(&row + &column, Shape, &words);
    assert_fails(column.matmul(&row), Shape, &words);
    assert_fails(Tensor::concat(&[&row; 5], 1), Shape, &words);
    assert_fails(Tensor::stack(&[&row; 5], 0), Shape, &words);
    assert_fails(x.narrow(0, 1, usize::MAX), Shape, &["start 1"]);
    assert_fails(x.clone().assign(0, usize::MAX, &x), Shape, &["length 1"]);
    assert_still_works::<D>()
}

fn an_operand_that_failed_keeps_its_own_line<D: Device>() -> Result<()> {
    let x = ones::<D>(&[2, 2]);
    let (failed, line) = (x.reshape([3]), line!());
    let passed_on = [
        &x + &failed,
        failed.clone() * &x,
        x.matmul(&failed),
        x.pow(&failed),
        x.mse(&failed),
        Tensor::concat_all([&failed], 0),
    ];
    for result in passed_on {
        assert_eq!(result.map(drop).map_err(|error| error.location().line()), Err(line));
    }
    Ok(())
}

#[test]
fn an_error_is_one_pointer_and_reads_as_a_sentence() {
    fn size_of_shareable<T: Clone + Send + Sync + std::error::Error>() -> usize {
        size_of::<T>()
    }
    assert_eq!(size_of_shareable::<Error>(), size_of::<usize>());
    let error = Error::new(ErrorKind::Format, "no good");
    assert_eq!(format!("{error:?}"), format!("no good, at {}", error.location()));
    assert_fails::<()>(Err(Error::new(ErrorKind::Format, "no good")), ErrorKind::Format, &["no good"]);
    assert_fails::<()>(Err(Error::from(std::io::Error::other("torn"))), ErrorKind::Io, &["torn"]);
}
