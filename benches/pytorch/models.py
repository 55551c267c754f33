"""The twins of benches/speed/workloads/models. Their parameters are in the order of situ's."""

import torch
from torch import Tensor, nn
from torch.nn import functional


class Block(nn.Module):
    """One layer of a GPT."""

    def __init__(self, width: int, heads: int) -> None:
        super().__init__()
        self.heads = heads
        self.attention_norm, self.feed_forward_norm = nn.LayerNorm(width), nn.LayerNorm(width)
        self.project, self.merge = nn.Linear(width, 3 * width), nn.Linear(width, width)
        self.feed_forward = nn.Sequential(
            nn.Linear(width, 4 * width), nn.GELU(approximate="tanh"), nn.Linear(4 * width, width)
        )

    def forward(self, x: Tensor) -> Tensor:
        by_head = self.project(self.attention_norm(x)).unflatten(-1, (3, self.heads, -1))
        attended = functional.scaled_dot_product_attention(*by_head.permute(2, 0, 3, 1, 4), is_causal=True)
        x = x + self.merge(attended.transpose(1, 2).flatten(2))
        return x + self.feed_forward(self.feed_forward_norm(x))


class Gpt2(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.tokens, self.positions = nn.Embedding(50257, 768), nn.Embedding(1024, 768)
        self.blocks = nn.Sequential(*(Block(768, 12) for _ in range(12)), nn.LayerNorm(768))

    def forward(self, ids: Tensor) -> Tensor:
        embedded = self.tokens(ids) + self.positions.weight[: ids.shape[1]]
        return functional.linear(self.blocks(embedded), self.tokens.weight)


def unit(inputs: int, outputs: int, kernel: int, stride: int) -> nn.Module:
    convolution = nn.Conv2d(inputs, outputs, kernel, stride, kernel // 2, bias=False)
    return nn.Sequential(convolution, nn.BatchNorm2d(outputs))


class Residual(nn.Module):
    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        stride = 1 if inputs == outputs else 2
        self.branch = nn.Sequential(unit(inputs, outputs, 3, stride), nn.ReLU(True), unit(outputs, outputs, 3, 1))
        self.shortcut = unit(inputs, outputs, 1, stride) if stride > 1 else nn.Identity()

    def forward(self, x: Tensor) -> Tensor:
        return functional.relu(self.branch(x) + self.shortcut(x), inplace=True)


def resnet18() -> nn.Module:
    outputs = [64, 64, 128, 128, 256, 256, 512, 512]
    stem = [unit(3, 64, 7, 2), nn.ReLU(True), nn.MaxPool2d(3, 2, 1)]
    blocks = map(Residual, [64, *outputs], outputs)
    return nn.Sequential(*stem, *blocks, nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(512, 1000))


class EncoderLayer(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.query, self.key, self.value, self.merge = (nn.Linear(384, 384) for _ in range(4))
        self.feed_forward = nn.Sequential(nn.Linear(384, 1536), nn.GELU(), nn.Linear(1536, 384))
        self.attention_norm, self.feed_forward_norm = nn.LayerNorm(384), nn.LayerNorm(384)

    def forward(self, x: Tensor, mask: Tensor) -> Tensor:
        heads = (layer(x).unflatten(-1, (12, -1)).transpose(1, 2) for layer in (self.query, self.key, self.value))
        mixed = functional.scaled_dot_product_attention(*heads, attn_mask=mask)
        x = self.attention_norm(self.merge(mixed.transpose(1, 2).flatten(2)) + x)
        return self.feed_forward_norm(self.feed_forward(x) + x)


class MiniLm(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.tokens, self.positions, self.norm = nn.Embedding(30522, 384), nn.Embedding(512, 384), nn.LayerNorm(384)
        self.layers = nn.ModuleList(EncoderLayer() for _ in range(6))

    def forward(self, ids: Tensor, is_real: Tensor) -> Tensor:
        x = self.norm(self.tokens(ids) + self.positions.weight[: ids.shape[1]])
        # As `transformers` exports it. With flags, each layer would also look for queries that see no key.
        mask = (~is_real[:, None, None]).float() * torch.finfo(x.dtype).min
        for layer in self.layers:
            x = layer(x, mask)
        return x


LLAMA_LAYERS, LLAMA_HEAD = 30, 64


def rms_norm(x: Tensor, weight: Tensor) -> Tensor:
    return functional.rms_norm(x, weight.shape, weight, 1e-5)


def decode(token: Tensor, cache: list[Tensor], weights: list[Tensor]) -> Tensor:
    """The logits of a Llama after a token at the last position of its cache."""
    tokens, *of_layers, norm = weights
    position = cache[0].shape[2] - 1
    angles = position * (1e5 ** (torch.arange(0, LLAMA_HEAD, 2, device=token.device) / -LLAMA_HEAD)).repeat(2)
    cos, sin = angles.cos().to(tokens.dtype), angles.sin().to(tokens.dtype)

    def turned(heads: Tensor) -> Tensor:
        first, second = heads.chunk(2, -1)
        return heads * cos + torch.cat([-second, first], -1) * sin

    x = functional.embedding(token[0], tokens)
    for layer in range(LLAMA_LAYERS):
        first_norm, second_norm, *projections, merge, gate, up, down = of_layers[9 * layer : 9 * layer + 9]
        keys, values = cache[2 * layer : 2 * layer + 2]
        normal = rms_norm(x, first_norm)
        query, key, value = (functional.linear(normal, weight).view(-1, 1, LLAMA_HEAD) for weight in projections)
        keys[0, :, position:], values[0, :, position:] = turned(key), value
        mixed = functional.scaled_dot_product_attention(turned(query)[None], keys, values, enable_gqa=True)
        x = x + functional.linear(mixed.reshape(1, -1), merge)
        normal = rms_norm(x, second_norm)
        hidden = functional.silu(functional.linear(normal, gate)) * functional.linear(normal, up)
        x = x + functional.linear(hidden, down)
    return functional.linear(rms_norm(x, norm), tokens)
