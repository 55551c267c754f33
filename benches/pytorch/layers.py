"""The twins of benches/speed/workloads/sweep/layers.rs."""

from collections.abc import Callable

import torch
from torch import Tensor, nn

LAYERS: dict[str, Callable[[int], nn.Module]] = {
    "batch_norm1d": nn.BatchNorm1d,
    "batch_norm2d": nn.BatchNorm2d,
    "batch_norm2d_eval": lambda n: nn.BatchNorm2d(n).eval(),
    "conv1d": lambda n: nn.Conv1d(n, 128, 5, padding=2),
    "conv_transpose2d": lambda n: nn.ConvTranspose2d(n, 32, 4, stride=2, padding=1),
    "group_norm": lambda n: nn.GroupNorm(8, n),
    "gru": lambda n: nn.GRU(n, n, 2, batch_first=True),
    "linear": lambda n: nn.Linear(n, n),
    "lstm": lambda n: nn.LSTM(n, n, 2, batch_first=True),
    "multihead_attention": lambda n: nn.MultiheadAttention(n, 4, batch_first=True),
}


def output(layer: nn.Module, x: Tensor) -> Tensor:
    results = layer(x, x, x, need_weights=False) if isinstance(layer, nn.MultiheadAttention) else layer(x)
    first: Tensor = results[0] if isinstance(results, tuple) else results
    return first


def prepare(name: str, axis: int, has_gradient: int, x: Tensor, *rest: Tensor) -> Callable[[], Tensor]:
    """The call to time. The last input of a gradient is the upstream one."""
    layer = LAYERS[name](x.shape[axis]).to(x.device)
    state = [tensor for _, tensor in sorted(layer.state_dict().items()) if tensor.is_floating_point()]
    for own, given in zip(state, rest[: len(state)], strict=True):
        own.copy_(given)
    if not has_gradient:
        return torch.no_grad()(lambda: output(layer, x))
    tracked = [x.requires_grad_(), *layer.parameters()]
    return lambda: torch.autograd.grad(output(layer, x), tracked, rest[-1])[0]
