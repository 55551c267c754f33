"""Writes ports.safetensors: state dicts as PyTorch names them, and what it computes from them."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch
from safetensors.torch import save_file
from torch import Tensor, nn
from torch.optim import lr_scheduler

Tensors = dict[str, Tensor]
Shape = tuple[int, ...]


def noise(*shape: int) -> Tensor:
    """Multiples of 1/64, which `f32` holds exactly."""
    return (torch.randn(shape) * 32).round() / 64


def flat(value: Tensor | tuple[Any, ...]) -> list[Tensor]:
    return [value] if isinstance(value, Tensor) else [tensor for part in value for tensor in flat(part)]


def case(layer: nn.Module, *shapes: Shape, call: Callable[..., Any] | None = None) -> Tensors:
    """The loss weighs the outputs at random. `second` has the gradients of half the squared norm of its gradient."""
    for name, tensor in layer.state_dict().items():
        if tensor.is_floating_point():
            values = noise(*tensor.shape)
            tensor.copy_(values.abs() + 0.5 if name.endswith("running_var") else values)
    stored = {f"state.{name}": tensor.clone() for name, tensor in layer.state_dict().items()}
    inputs = {f"input.{i}": noise(*shape).requires_grad_() for i, shape in enumerate(shapes)}
    outputs = flat(call(layer, *inputs.values()) if call else layer(*inputs.values()))
    loss = torch.zeros(())
    for i, output in enumerate(outputs):
        stored[f"output.{i}"], stored[f"upstream.{i}"] = output, noise(*output.shape)
        loss = loss + (output * stored[f"upstream.{i}"]).sum()
    tracked: Tensors = {**inputs, **dict(layer.named_parameters())}
    first = torch.autograd.grad(loss, list(tracked.values()), create_graph=True)
    squares = torch.stack([gradient.square().sum() for gradient in first]).sum()
    second = torch.autograd.grad(squares / 2, list(tracked.values()), materialize_grads=True)
    for name, slope, curvature in zip(tracked, first, second, strict=True):
        stored[f"first.{name}"], stored[f"second.{name}"] = slope, curvature
    return stored | inputs | {f"buffer.{name}": buffer for name, buffer in layer.named_buffers()}


def masked(layer: nn.Module, query: Tensor, key: Tensor, value: Tensor) -> Tensor:
    """Causal, and the last key of the second example is padding."""
    future = torch.ones(3, 3, dtype=torch.bool).triu(1)
    padding = torch.tensor([[False, False, False], [False, False, True]])
    output: Tensor = layer(query, key, value, attn_mask=future, key_padding_mask=padding)[0]
    return output


def layers() -> dict[str, Tensors]:
    both_ways: dict[str, Any] = {"batch_first": True, "bidirectional": True}
    stack = nn.Sequential(
        nn.Conv1d(2, 3, 2), nn.SiLU(), nn.Flatten(), nn.Linear(6, 4), nn.GELU(), nn.Linear(4, 4), nn.ReLU()
    )
    return {
        "conv1d": case(nn.Conv1d(2, 3, 2), (2, 2, 4)),
        "conv1d_with_options": case(nn.Conv1d(2, 4, 3, 2, 1, 2, groups=2, bias=False), (2, 7)),
        "conv2d_rectangular": case(nn.Conv2d(2, 2, (1, 3), padding=(0, 1)), (1, 2, 2, 3)),
        "conv_transpose2d": case(nn.ConvTranspose2d(2, 3, 2), (2, 2, 2, 3)),
        "conv_transpose2d_with_options": case(
            nn.ConvTranspose2d(4, 2, (3, 2), (2, 1), 1, 1, groups=2, dilation=(1, 2)), (4, 2, 3)
        ),
        "rms_norm": case(nn.RMSNorm(4), (2, 2, 4)),
        "rms_norm_with_options": case(nn.RMSNorm(4, eps=0.1), (4,)),
        "group_norm": case(nn.GroupNorm(2, 4), (2, 4, 2, 3)),
        "group_norm_with_options": case(nn.GroupNorm(1, 3, eps=0.1), (2, 3)),
        "batch_norm": case(nn.BatchNorm1d(2), (2, 2, 3)),
        "batch_norm_with_options": case(nn.BatchNorm1d(3, eps=0.1, momentum=0.6), (4, 3)),
        "batch_norm_in_evaluation": case(nn.BatchNorm1d(3).eval(), (1, 3)),
        "sequential": case(stack, (2, 2, 3)),
        "lstm": case(nn.LSTM(2, 3, 2, batch_first=True), (2, 4, 2)),
        "lstm_with_options": case(
            nn.LSTM(3, 2, 2, bias=False, **both_ways),
            *[(3, 2, 3), (4, 3, 2), (4, 3, 2)],
            call=lambda layer, x, h, c: layer(x, (h, c)),
        ),
        "gru": case(nn.GRU(2, 3, 2, batch_first=True), (2, 4, 2)),
        "gru_with_options": case(nn.GRU(3, 2, 1, **both_ways), (3, 3), (2, 2)),
        "self_attention": case(
            nn.MultiheadAttention(4, 2, batch_first=True), (2, 3, 4), call=lambda layer, x: layer(x, x, x)[0]
        ),
        "masked_attention": case(nn.MultiheadAttention(4, 2, batch_first=True), *[(2, 3, 4)] * 3, call=masked),
        "attention_with_options": case(
            nn.MultiheadAttention(4, 1, dropout=0.5, bias=False, kdim=3, vdim=2).eval(),
            *[(2, 4), (5, 3), (5, 2)],
            call=lambda layer, *inputs: layer(*inputs)[0],
        ),
    }


def steps(make: Callable[[list[nn.Parameter]], torch.optim.Optimizer]) -> Tensors:
    """Three steps of a tall and a wide matrix, with random gradients."""
    weights = [nn.Parameter(noise(*shape)) for shape in [(6, 3), (2, 5)]]
    stored = {f"state.{i}": weight.detach().clone() for i, weight in enumerate(weights)}
    optimizer = make(weights)
    for step in range(3):
        for i, weight in enumerate(weights):
            stored[f"gradient.{step}.{i}"] = weight.grad = noise(*weight.shape)
        optimizer.step()
    return stored | {f"output.{i}": weight for i, weight in enumerate(weights)}


def groups(weights: list[nn.Parameter]) -> list[dict[str, Any]]:
    return [{"params": weights[:1]}, {"params": weights[1:], "lr": 0.025}]


def optimizers() -> dict[str, Tensors]:
    muon: dict[str, Any] = {"momentum": 0.5, "nesterov": False, "ns_steps": 2, "weight_decay": 1.0}
    return {
        "sgd": steps(lambda weights: torch.optim.SGD(groups(weights), 0.1, 0.9, weight_decay=0.5)),
        "adamw": steps(lambda weights: torch.optim.AdamW(groups(weights), 0.1, weight_decay=0.5)),
        "muon": steps(lambda weights: torch.optim.Muon(weights, 0.1)),
        "muon_with_options": steps(
            lambda weights: torch.optim.Muon(groups(weights), 0.1, adjust_lr_fn="match_rms_adamw", **muon)
        ),
    }


def rates(make: Callable[[torch.optim.Optimizer], lr_scheduler.LRScheduler]) -> Tensor:
    optimizer = torch.optim.SGD([nn.Parameter(torch.zeros(1))], lr=0.1)
    schedule, result = make(optimizer), []
    for _ in range(10):
        result.append(float(schedule.get_last_lr()[0]))
        optimizer.step()
        schedule.step()
    return torch.tensor(result)


def main() -> None:
    torch.manual_seed(0)
    torch.set_default_dtype(torch.float64)
    schedules = {
        "linear": rates(lambda optimizer: lr_scheduler.LinearLR(optimizer, 1.0, 0.2, total_iters=7)),
        "step": rates(lambda optimizer: lr_scheduler.StepLR(optimizer, 3, 0.5)),
    }
    cases = layers() | optimizers() | {"schedule": schedules}
    tensors = {
        f"{name}/{key}": tensor.detach().contiguous().clone()
        for name, stored in cases.items()
        for key, tensor in stored.items()
    }
    save_file(tensors, Path(__file__).with_name("ports.safetensors"))


if __name__ == "__main__":
    main()
