"""The twins of benches/speed/workloads/methods.rs."""

from collections.abc import Callable
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional


class Others(NamedTuple):
    y: Tensor
    ids: Tensor
    labels: Tensor
    mask: Tensor
    ramp: Tensor


def written(whole: Tensor, values: Tensor) -> Tensor:
    whole = whole.clone()
    whole[:-2, 2:] = values
    return whole


METHODS: dict[str, Callable[[Tensor, Others], Tensor]] = {
    "slice": lambda x, _: x[1:-1, ::2].contiguous(),
    "slice_assign": lambda x, o: written(o.y, x[1:-1, 1:-1]),
    "diagonal": lambda x, _: x.diagonal(0, -2, -1).contiguous(),
    "split": lambda x, _: torch.cat(x.split([256, 768], 1)[::-1], 1),
    "unbind": lambda x, _: torch.stack(x.unbind(0), 1),
    "pad_constant": lambda x, _: functional.pad(x, [2] * 4),
    "pad_reflect": lambda x, _: functional.pad(x, [2] * 4, "reflect"),
    "pad_circular": lambda x, _: functional.pad(x, [2] * 4, "circular"),
    "resize_nearest": lambda x, _: functional.interpolate(x, (128, 128)),
    "resize_bilinear": lambda x, _: functional.interpolate(x, (128, 128), mode="bilinear"),
    "resize_bicubic": lambda x, _: functional.interpolate(x, (48, 48), mode="bicubic"),
    "einsum": lambda x, _: torch.einsum("bhqd,bhkd->bhqk", x, x),
    "flip": lambda x, _: x.flip(-1),
    "roll": lambda x, _: x.roll(100, 1),
    "tile": lambda x, _: x.tile(2),
    "repeat_heads": lambda x, _: x.repeat_interleave(2, 1),
    "repeat_elements": lambda x, _: x.repeat_interleave(2, 1),
    "scatter": lambda x, o: o.y.scatter(1, o.ids, x),
    "index_add": lambda x, o: o.y.index_add(0, o.labels, x),
    "masked_select": lambda x, o: x.masked_select(o.mask),
    "mean_over": lambda x, _: x.mean((0, 2, 3)),
    "max_over": lambda x, _: x.amax((0, 2, 3)),
    "var_over": lambda x, _: x.var((0, 2, 3)),
    "prod": lambda x, _: x.prod(1),
    "cumprod": lambda x, _: x.cumprod(1),
    "std": lambda x, _: x.std(1),
    "norm": lambda x, _: x.norm(dim=1),
    "logsumexp": lambda x, _: x.logsumexp(1),
    "normalize": lambda x, _: functional.normalize(x, dim=1),
    "sort": lambda x, _: x.sort(dim=1, stable=True).values,
    "adaptive_pool": lambda x, _: functional.adaptive_avg_pool2d(x, 7),
    "ceil_pool": lambda x, _: functional.avg_pool2d(x, 3, 2, ceil_mode=True),
    "rem": lambda x, _: x.fmod(0.75),
    "rsqrt": lambda x, _: x.rsqrt(),
    "tan": lambda x, _: x.tan(),
    "asin": lambda x, _: x.asin(),
    "acos": lambda x, _: x.acos(),
    "atan": lambda x, _: x.atan(),
    "atan2": lambda x, o: x.atan2(o.y),
    "sinh": lambda x, _: x.sinh(),
    "cosh": lambda x, _: x.cosh(),
    "exp_m1": lambda x, _: x.expm1(),
    "ln_1p": lambda x, _: x.log1p(),
    "log2": lambda x, _: x.log2(),
    "softplus": lambda x, _: functional.softplus(x),
    "leaky_relu": lambda x, _: functional.leaky_relu(x, 0.1),
    "elu": lambda x, _: functional.elu(x),
    "l1": lambda x, o: functional.l1_loss(x, o.y),
    "huber": lambda x, o: functional.huber_loss(x, o.y),
    "kl_div": lambda x, o: functional.kl_div(x, o.y, reduction="batchmean"),
    "nll": lambda x, o: functional.nll_loss(x, o.labels),
    "linspace": lambda x, _: torch.linspace(0, 1, x.numel(), device=x.device),
    "one_hot": lambda x, o: functional.one_hot(o.labels, x.shape[1]),
    "searchsorted": lambda x, o: torch.searchsorted(o.ramp, x),
    "nonzero": lambda _, o: o.mask.nonzero(),
    "is_nan": lambda x, _: x.isnan(),
    "is_finite": lambda x, _: x.isfinite(),
    "xor": lambda _, o: o.mask ^ o.mask,
}


def prepare(name: str, x: Tensor, *rest: Tensor) -> Callable[[], Tensor] | None:
    """The call to time, if this is a method or its gradient. The last input of a gradient is the upstream one."""
    if name in METHODS:
        others = Others(*rest)
        return lambda: METHODS[name](x, others)
    method = METHODS.get(name.removesuffix("_grad"))
    if method is None:
        return None
    x, others, upstream = x.requires_grad_(), Others(*rest[:-1]), rest[-1]
    return lambda: torch.autograd.grad(method(x, others), x, upstream)[0]
