"""The twins of benches/speed/workloads/layers.rs."""

from collections.abc import Callable

import torch
from torch import Tensor, nn

LAYERS: dict[str, Callable[[], nn.Module]] = {
    "conv1d": lambda: nn.Conv1d(64, 128, 5, padding=2),
    "conv_transpose2d": lambda: nn.ConvTranspose2d(64, 32, 4, stride=2, padding=1),
    "group_norm": lambda: nn.GroupNorm(8, 64),
    "rms_norm": lambda: nn.RMSNorm(256),
    "batch_norm1d": lambda: nn.BatchNorm1d(64),
    "multihead_attention": lambda: nn.MultiheadAttention(256, 4, batch_first=True),
    "lstm": lambda: nn.LSTM(256, 256, 2, batch_first=True),
    "gru": lambda: nn.GRU(256, 256, 2, batch_first=True),
}


def output(layer: nn.Module, x: Tensor) -> Tensor:
    results = layer(x, x, x, need_weights=False) if isinstance(layer, nn.MultiheadAttention) else layer(x)
    first: Tensor = results[0] if isinstance(results, tuple) else results
    return first


def prepare(name: str, x: Tensor, *rest: Tensor) -> Callable[[], Tensor] | None:
    """The call to time, if this is a layer or its gradients."""
    make = LAYERS.get(name.removesuffix("_grad"))
    if make is None:
        return None
    layer = make().to(x.device)
    state = [tensor for _, tensor in sorted(layer.state_dict().items()) if tensor.is_floating_point()]
    for own, given in zip(state, rest[: len(state)], strict=True):
        own.copy_(given)
    if name in LAYERS:
        return torch.no_grad()(lambda: output(layer, x))
    tracked = [x.requires_grad_(), *layer.parameters()]
    return lambda: torch.autograd.grad(output(layer, x), tracked, rest[-1])[0]
