"""The benchmark's workloads, as a user of PyTorch would write them."""

import functools
import itertools
import math
from collections.abc import Callable

import models
import torch
from torch import Tensor, nn
from torch.nn import functional

LAYERS, HEADS, WIDTH, CONTEXT, VOCABULARY = 4, 4, 128, 128, 256
GPT2 = "openai-community/gpt2"

Call = Callable[[], Tensor | tuple[Tensor, ...]]
Function = Callable[..., Tensor]


def gelu_of_affine(x: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
    u = x * weight + bias
    return 0.5 * u * (1.0 + (0.7978845608 * (u + 0.044715 * u * u * u)).tanh())


def layer_norm(x: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
    return functional.layer_norm(x, weight.shape, weight, bias)


def heat(u: Tensor) -> Tensor:
    padded = functional.pad(u[None], [1] * 4, "reflect")[0]
    return u + 0.1 * (padded[:-2, 1:-1] + padded[2:, 1:-1] + padded[1:-1, :-2] + padded[1:-1, 2:] - 4 * u)


def bilateral(images: Tensor) -> Tensor:
    padded, (height, width) = functional.pad(images, [2] * 4, "replicate"), images.shape[-2:]
    total, weights = torch.zeros_like(images), torch.zeros_like(images)
    for y, x in itertools.product(range(5), repeat=2):
        other = padded[..., y : y + height, x : x + width]
        weight = ((other - images).square() * -8 - ((y - 2) ** 2 + (x - 2) ** 2) / 8).exp()
        total, weights = total + weight * other, weights + weight
    return total / weights


class Embeddings(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.tokens, self.positions = nn.Embedding(VOCABULARY, WIDTH), nn.Embedding(CONTEXT, WIDTH)

    def forward(self, ids: Tensor) -> Tensor:
        return self.tokens(ids) + self.positions(torch.arange(CONTEXT, device=ids.device))


class Burgers(nn.Module):
    """The network of the `pinn` example. It returns the residual of the equation."""

    def __init__(self, depth: int, width: int) -> None:
        super().__init__()
        hidden = [nn.Sequential(nn.Linear(width if number else 2, width), nn.Tanh()) for number in range(depth)]
        self.layers = nn.Sequential(*hidden, nn.Linear(width, 1))

    def forward(self, points: Tensor) -> Tensor:
        points = points.detach().requires_grad_()
        x, t = points.chunk(2, 1)
        u = (1 - x**2) * t * self.layers(points) - (math.pi * x).sin()
        u_x, u_t = torch.autograd.grad(u.sum(), points, create_graph=True)[0].chunk(2, 1)
        u_xx = torch.autograd.grad(u_x.sum(), points, create_graph=True)[0][:, :1]
        residual: Tensor = u * u_x + u_t - 0.01 / math.pi * u_xx
        return residual


def loaded(model: nn.Module, parameters: tuple[Tensor, ...]) -> nn.Module:
    for own, given in zip(model.to(parameters[0].device).parameters(), parameters, strict=True):
        own.detach().copy_(given)
    return model


def steps(forward: Call, optimizer: torch.optim.Optimizer, max_norm: float | None = None) -> Call:
    def step() -> Tensor:
        optimizer.zero_grad()
        loss: Tensor = forward()
        loss.backward()
        if max_norm is not None:
            nn.utils.clip_grad_norm_(optimizer.param_groups[0]["params"], max_norm)
        optimizer.step()
        return loss

    return step


class Operations:
    """Each public method returns the call to time, for the operation of its name.

    It takes the operation's whole numbers, such as an axis, and then its inputs.
    A lone addition or matrix product is never compiled, as there is nothing to fuse.
    """

    def __init__(self, compiled: bool) -> None:
        self._compiled = compiled

    def _prepared(self, function: Function) -> Function:
        # Workloads share functions, and a second shape must not bring kernels for any shape, which are slower.
        return torch.compile(function, dynamic=False) if self._compiled else function

    def _applied(self, function: Function, *inputs: Tensor) -> Call:
        prepared = self._prepared(function)
        return lambda: prepared(*inputs)

    def _gradients(self, function: Function, *inputs: Tensor) -> Call:
        *arguments, upstream = inputs
        forward = self._applied(function, *(argument.requires_grad_() for argument in arguments))
        return lambda: torch.autograd.grad(forward(), arguments, upstream)

    def _training(self, model: nn.Module, x: Tensor, labels: Tensor, *parameters: Tensor) -> Call:
        forward = self._applied(
            lambda x, labels: functional.cross_entropy(model(x).flatten(0, -2), labels.flatten()), x, labels
        )
        return self._steps(model, forward, *parameters)

    def _steps(self, model: nn.Module, forward: Call, *parameters: Tensor) -> Call:
        return steps(forward, torch.optim.AdamW(loaded(model, parameters).parameters(), lr=1e-3, fused=True))

    def _mixed_loss(self, model: nn.Module, x: Tensor, labels: Tensor) -> Call:
        def loss(x: Tensor, labels: Tensor) -> Tensor:
            with torch.autocast(x.device.type, torch.bfloat16):
                return functional.cross_entropy(model(x).flatten(0, -2), labels.flatten())

        return self._applied(loss, x, labels)

    def add_small(self, a: Tensor, b: Tensor) -> Call:
        def thousand_additions() -> Tensor:
            for _ in range(999):
                a + b
            return a + b

        return thousand_additions

    def add(self, a: Tensor, b: Tensor) -> Call:
        return lambda: a + b

    def matmul(self, a: Tensor, b: Tensor) -> Call:
        return lambda: a @ b

    def conv2d(self, images: Tensor, weight: Tensor) -> Call:
        return self._applied(functional.conv2d, images, weight)

    def contiguous(self, x: Tensor) -> Call:
        return x.contiguous

    def gelu(self, x: Tensor) -> Call:
        return self._applied(functional.gelu, x)

    def sum(self, axis: int, x: Tensor) -> Call:
        return self._applied(lambda x: x.sum(axis), x)

    def max(self, axis: int, x: Tensor) -> Call:
        return self._applied(lambda x: x.amax(axis), x)

    def softmax(self, axis: int, x: Tensor) -> Call:
        return self._applied(lambda x: x.softmax(axis), x)

    def layer_norm(self, *inputs: Tensor) -> Call:
        return self._applied(layer_norm, *inputs)

    def layer_norm_grad(self, *inputs: Tensor) -> Call:
        return self._gradients(layer_norm, *inputs)

    def chain(self, *inputs: Tensor) -> Call:
        return self._applied(gelu_of_affine, *inputs)

    def chain_grad(self, *inputs: Tensor) -> Call:
        return self._gradients(gelu_of_affine, *inputs)

    def _diffused(self, steps: int, u: Tensor) -> Callable[[], Tensor]:
        step = self._prepared(heat)
        return lambda: functools.reduce(lambda u, _: step(u), range(steps), u)

    def heat(self, steps: int, u: Tensor) -> Call:
        return self._diffused(steps, u)

    def heat_grad(self, steps: int, u: Tensor, upstream: Tensor) -> Call:
        forward = self._diffused(steps, u.requires_grad_())
        return lambda: torch.autograd.grad(forward(), u, upstream)

    def bilateral_grad(self, *inputs: Tensor) -> Call:
        return self._gradients(bilateral, *inputs)

    def bilinear_grad(self, *inputs: Tensor) -> Call:
        return self._gradients(lambda images, grid: functional.grid_sample(images, grid, align_corners=True), *inputs)

    def mlp_step(self, *inputs: Tensor) -> Call:
        layers = [nn.Linear(784, 256), nn.ReLU(), nn.Linear(256, 128), nn.ReLU(), nn.Linear(128, 10)]
        return self._training(nn.Sequential(*layers), *inputs)

    def cnn_step(self, *inputs: Tensor) -> Call:
        layers: list[nn.Module] = []
        for channels, filters in [(1, 32), (32, 64)]:
            layers += [nn.Conv2d(channels, filters, 3, padding=1), nn.ReLU(), nn.MaxPool2d(2)]
        layers += [nn.Flatten(), nn.Linear(64 * 7 * 7, 128), nn.ReLU(), nn.Linear(128, 10)]
        return self._training(nn.Sequential(*layers), *inputs)

    def gpt_step(self, *inputs: Tensor) -> Call:
        blocks = (models.Block(WIDTH, HEADS) for _ in range(LAYERS))
        layers = [Embeddings(), *blocks, nn.LayerNorm(WIDTH), nn.Linear(WIDTH, VOCABULARY)]
        return self._training(nn.Sequential(*layers), *inputs)

    def gpt2_124m_step(self, ids: Tensor, labels: Tensor, *parameters: Tensor) -> Call:
        model = loaded(models.Gpt2(), parameters)
        optimizer = torch.optim.AdamW(model.parameters(), lr=1e-4, fused=True)
        return steps(self._mixed_loss(model, ids, labels), optimizer, max_norm=1.0)

    def resnet18_step(self, images: Tensor, labels: Tensor, *parameters: Tensor) -> Call:
        torch.backends.cudnn.benchmark = True
        model = loaded(models.resnet18(), parameters).to(memory_format=torch.channels_last)
        optimizer = torch.optim.SGD(model.parameters(), lr=1e-3, momentum=0.9, fused=True)
        return steps(self._mixed_loss(model, images.contiguous(memory_format=torch.channels_last), labels), optimizer)

    def llama_decode(self, token: Tensor, *tensors: Tensor) -> Call:
        cache, weights = list(tensors[: 2 * models.LLAMA_LAYERS]), list(tensors[2 * models.LLAMA_LAYERS :])
        return self._applied(lambda token: models.decode(token, cache, weights), token)

    def pinn_step(self, depth: int, width: int, points: Tensor, *parameters: Tensor) -> Call:
        model = Burgers(depth, width)
        return self._steps(model, lambda: model(points).square().mean(), *parameters)

    def gpt2_generate(self, tokens: int, prompt: Tensor) -> Call:
        # No other workload needs the package.
        import transformers

        transformers.logging.disable_progress_bar()
        model = transformers.GPT2LMHeadModel.from_pretrained(GPT2, dtype=torch.float32).to(prompt.device)
        prompt = prompt.long()

        @torch.inference_mode()
        def generate() -> Tensor:
            text: Tensor = model.generate(
                prompt,
                attention_mask=torch.ones_like(prompt),
                max_new_tokens=tokens,
                do_sample=False,
                use_cache=True,
                pad_token_id=model.config.eos_token_id,
            )
            return text[0, prompt.shape[1] :]

        return generate
