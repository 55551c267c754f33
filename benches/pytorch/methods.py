"""The twins of benches/speed/workloads/sweep/methods.rs."""

from collections.abc import Callable
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional


class Others(NamedTuple):
    """What a method takes besides its operand. benches/speed/workloads/sweep/operands.rs describes them."""

    axis: int
    len: int
    y: Tensor
    scales: Tensor
    ramp: Tensor
    weight: Tensor
    ids: Tensor
    picks: Tensor
    labels: Tensor
    mask: Tensor


Method = Callable[[Tensor, Others], Tensor]


def written(whole: Tensor, values: Tensor) -> Tensor:
    whole = whole.clone()
    whole[:-2, 2:] = values
    return whole


def assigned(whole: Tensor, axis: int, values: Tensor) -> Tensor:
    whole = whole.clone()
    whole.narrow(axis, 1, values.shape[axis]).copy_(values)
    return whole


def alone(function: Callable[[Tensor], Tensor]) -> Method:
    return lambda x, _: function(x)


def with_y(function: Callable[[Tensor, Tensor], Tensor]) -> Method:
    return lambda x, o: function(x, o.y)


def along(function: Callable[[Tensor, int], Tensor]) -> Method:
    return lambda x, o: function(x, o.axis)


# Those that have the same name in PyTorch.
ALONE = "abs acos asin atan ceil cos cosh erf exp floor log2 neg relu round rsqrt sigmoid sign sin sinh sqrt tan tanh"
WITH_Y = "add atan2 div eq ge le lt maximum minimum ne pow sub"
ALONG = "all any argmax argmin cumprod cumsum log_softmax logsumexp mean prod softmax std sum var"

METHODS: dict[str, Method] = {
    **{name: alone(getattr(torch, name)) for name in ALONE.split()},
    **{name: with_y(getattr(torch, name)) for name in WITH_Y.split()},
    **{name: along(getattr(torch, name)) for name in ALONG.split()},
    # Element functions.
    "and": lambda x, o: x & o.mask,
    "clamp": lambda x, _: x.clamp(-1, 1),
    "cube": lambda x, _: x.pow(3),
    "elu": alone(functional.elu),
    "exp_m1": alone(torch.expm1),
    "gelu": alone(functional.gelu),
    "gelu_tanh": lambda x, _: functional.gelu(x, approximate="tanh"),
    "gt": lambda x, _: x > 1,
    "is_finite": alone(torch.isfinite),
    "is_nan": alone(torch.isnan),
    "leaky_relu": lambda x, _: functional.leaky_relu(x, 0.1),
    "ln": alone(torch.log),
    "ln_1p": alone(torch.log1p),
    "mul_broadcast": lambda x, o: x * o.scales,
    "nonzero": alone(torch.nonzero),
    "not": lambda x, _: ~x,
    "or": lambda x, o: x | o.mask,
    "quotient": lambda x, _: x.div(7, rounding_mode="trunc"),
    "recip": alone(torch.reciprocal),
    "rem": lambda x, _: x.fmod(0.75),
    "remainder": lambda x, _: x.fmod(7),
    "root": lambda x, _: x.pow(0.5),
    "select": lambda x, o: x.where(o.mask, o.y),
    "silu": alone(functional.silu),
    "softplus": alone(functional.softplus),
    "square": lambda x, _: x.pow(2),
    "tril": alone(torch.tril),
    "triu": lambda x, _: x.triu(1),
    "xor": lambda x, o: x ^ o.mask,
    # Casts and constructors.
    "arange": lambda x, _: torch.arange(x.numel(), device=x.device),
    "eye": lambda x, o: torch.eye(o.len, device=x.device),
    "full": lambda x, _: torch.full_like(x, 2.5),
    "linspace": lambda x, _: torch.linspace(0, 1, x.numel(), device=x.device),
    "one_hot": lambda _, o: functional.one_hot(o.labels, o.len),
    "random_choice": lambda x, _: x.multinomial(1),
    "random_choices": lambda x, _: x.multinomial(100, replacement=True),
    "random_dropout": lambda x, _: functional.dropout(x, 0.1),
    "random_integers": lambda x, _: torch.randint(1000, x.shape, device=x.device).float(),
    "random_normal": alone(torch.randn_like),
    "random_uniform": alone(torch.rand_like),
    "searchsorted": lambda x, o: torch.searchsorted(o.ramp, x),
    "to_bf16": alone(Tensor.bfloat16),
    "to_bool": alone(Tensor.bool),
    "to_f16": alone(Tensor.half),
    "to_f32": lambda x, _: x.to(torch.float32, memory_format=torch.contiguous_format),
    "to_f64": alone(Tensor.double),
    "to_i64": alone(Tensor.long),
    "zeros": alone(torch.zeros_like),
    # Reductions.
    "max": along(torch.amax),
    "max_all": alone(torch.max),
    "max_over": lambda x, _: x.amax((0, 2, 3)),
    "mean_over": lambda x, _: x.mean((0, 2, 3)),
    "min": along(torch.amin),
    "norm": lambda x, o: x.norm(dim=o.axis),
    "normalize": lambda x, o: functional.normalize(x, dim=o.axis),
    "sum_all": alone(torch.sum),
    "var_over": lambda x, _: x.var((0, 2, 3)),
    # Functions of rows, and losses.
    "bce_with_logits": with_y(functional.binary_cross_entropy_with_logits),
    "cross_entropy": lambda x, o: functional.cross_entropy(x, o.labels),
    "huber": with_y(functional.huber_loss),
    "kl_div": lambda x, o: functional.kl_div(x, o.y, reduction="batchmean"),
    "l1": with_y(functional.l1_loss),
    "layer_norm": lambda x, o: functional.layer_norm(x, [o.len], o.scales, o.scales),
    "mse": with_y(functional.mse_loss),
    "nll": lambda x, o: functional.nll_loss(x, o.labels),
    "rms_norm": lambda x, o: functional.rms_norm(x, [o.len], o.scales, 1e-5),
    "smoothed_cross_entropy": lambda x, o: functional.cross_entropy(x, o.labels, label_smoothing=0.1),
    # Orders.
    "sort": lambda x, o: x.sort(dim=o.axis, stable=True).values,
    "sort_descending": lambda x, o: x.sort(dim=o.axis, descending=True, stable=True).values,
    "top_1": lambda x, o: x.topk(1, o.axis).values,
    "top_2": lambda x, o: x.topk(2, o.axis).values,
    "top_50": lambda x, o: x.topk(min(50, o.len), o.axis).values,
    # Ids.
    "embedding": lambda x, o: functional.embedding(o.picks.view(32, 32), x),
    "gather": lambda x, o: x.gather(o.axis, o.ids),
    "index_add": lambda x, o: o.y.index_add(o.axis, o.picks, x),
    "index_select": lambda x, o: x.index_select(o.axis, o.picks),
    "masked_select": lambda x, o: x.masked_select(o.mask),
    "scatter": lambda x, o: o.y.scatter(o.axis, o.ids, x),
    "scatter_add": lambda x, o: o.y.scatter_add(o.axis, o.ids, x),
    # Copies in another arrangement.
    "assign": lambda x, o: assigned(o.y, o.axis, x.narrow(o.axis, 0, o.len - 1)),
    "channels_last": lambda x, _: x.permute(0, 2, 3, 1).contiguous(),
    "chunk": lambda x, o: torch.cat(x.chunk(4, o.axis)),
    "concat": lambda x, o: torch.cat([x, o.y], o.axis),
    "contiguous": alone(Tensor.contiguous),
    "flip": lambda x, o: x.flip(o.axis),
    "join_heads": lambda x, _: x.transpose(1, 2).flatten(2, 3),
    "narrow": lambda x, o: x.narrow(o.axis, 1, o.len - 1) * 2,
    "repeat_interleave": lambda x, o: x.repeat_interleave(2, o.axis),
    "roll": lambda x, o: x.roll(100, o.axis),
    "slice": lambda x, _: x[1:-1, ::2].contiguous(),
    "slice_assign": lambda x, o: written(o.y, x[1:-1, 1:-1]),
    "split": lambda x, _: torch.cat(x.split([256, 768], 1)[::-1], 1),
    "stack": lambda x, o: torch.stack([x, o.y], o.axis + 1),
    "stack_many": lambda x, _: torch.stack(x.view(16, 256, 256).unbind(0), 2),
    "tile": lambda x, _: x.tile(2),
    # Images.
    "adaptive_pool": lambda x, _: functional.adaptive_avg_pool2d(x, 7),
    "avg_pool_2": lambda x, _: functional.avg_pool2d(x, 2),
    "avg_pool_3": lambda x, _: functional.avg_pool2d(x, 3, 1, 1),
    "ceil_pool": lambda x, _: functional.avg_pool2d(x, 3, 2, ceil_mode=True),
    "diagonal": lambda x, _: x.diagonal(0, -2, -1).contiguous(),
    "global_pool": lambda x, _: functional.adaptive_avg_pool2d(x, 1),
    "max_pool_2": lambda x, _: functional.max_pool2d(x, 2),
    "max_pool_3": lambda x, _: functional.max_pool2d(x, 3, 2, 1),
    "pad_circular": lambda x, _: functional.pad(x, [2] * 4, "circular"),
    "pad_constant": lambda x, _: functional.pad(x, [2] * 4),
    "pad_reflect": lambda x, _: functional.pad(x, [2] * 4, "reflect"),
    "pad_replicate": lambda x, _: functional.pad(x, [2] * 4, "replicate"),
    "resize_bicubic": lambda x, _: functional.interpolate(x, (48, 48), mode="bicubic"),
    "resize_bilinear": lambda x, _: functional.interpolate(x, (128, 128), mode="bilinear"),
    "resize_nearest": lambda x, _: functional.interpolate(x, (128, 128)),
    "unbind": lambda x, _: torch.stack(x.unbind(0), 1),
    # Products.
    "attention": lambda x, o: functional.scaled_dot_product_attention(x, o.y, o.y),
    "causal_attention": lambda x, o: functional.scaled_dot_product_attention(x, o.y, o.y, is_causal=True),
    "conv_1x1": lambda x, o: functional.conv2d(x, o.weight),
    "conv_3x3": lambda x, o: functional.conv2d(x, o.weight, padding=1),
    "conv_depthwise": lambda x, o: functional.conv2d(x, o.weight, padding=1, groups=o.len),
    "conv_dilated": lambda x, o: functional.conv2d(x, o.weight, dilation=2),
    "conv_signals": lambda x, o: functional.conv1d(x.flatten(2), o.weight, stride=2),
    "conv_strided": lambda x, o: functional.conv2d(x, o.weight, stride=2, padding=1),
    "conv_transposed": lambda x, o: functional.conv_transpose2d(x, o.weight),
    "einsum": lambda x, o: torch.einsum("bhqd,bhkd->bhqk", x, o.y),
    "masked_attention": lambda x, o: functional.scaled_dot_product_attention(x, o.y, o.y, o.mask.view(8, 256, 256)[0]),
    "matmul": lambda x, o: x @ o.weight,
    "one_query": lambda x, o: functional.scaled_dot_product_attention(x[:, :, :1], o.y, o.y),
}


def prepare(name: str, axis: int, has_gradient: int, x: Tensor, *rest: Tensor) -> Callable[[], Tensor]:
    """The call to time. The last input of a gradient is the upstream one."""
    method, others = METHODS[name], Others(axis, x.shape[axis], *(rest[:-1] if has_gradient else rest))
    if not has_gradient:
        return lambda: method(x, others)
    x.requires_grad_()
    return lambda: torch.autograd.grad(method(x, others), x, rest[-1])[0]
