"""Writes second_order.json: what PyTorch gives for a gradient penalty and for a Hessian-vector product."""

import json
from pathlib import Path

import torch
from pytorch_models import Json, noise, stored
from torch import Tensor, nn
from torch.nn import functional
from torch.nn.attention import SDPBackend, sdpa_kernel


class Critic(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.first, self.second = nn.Conv2d(2, 3, 3, padding=1), nn.Conv2d(3, 4, 2, stride=2)
        self.norm, self.score = nn.BatchNorm2d(4), nn.Linear(4, 1)

    def forward(self, images: Tensor) -> Tensor:
        features = functional.max_pool2d(self.first(images).relu(), 2)
        features = functional.avg_pool2d(functional.silu(self.norm(self.second(features))), 2)
        score: Tensor = self.score(features.flatten(1))
        return score


class Block(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.norms = nn.ModuleList([nn.LayerNorm(4), nn.LayerNorm(4)])
        self.qkv, self.out, self.up, self.down = nn.Linear(4, 12), nn.Linear(4, 4), nn.Linear(4, 6), nn.Linear(6, 4)

    def forward(self, x: Tensor) -> Tensor:
        by_head = self.qkv(self.norms[0](x)).unflatten(-1, (3, 2, 2)).permute(2, 0, 3, 1, 4)
        # The fused kernel has no second derivative.
        with sdpa_kernel(SDPBackend.MATH):
            attended = functional.scaled_dot_product_attention(*by_head, is_causal=True)
        x = x + self.out(attended.transpose(1, 2).flatten(2))
        result: Tensor = x + self.down(functional.gelu(self.up(self.norms[1](x))))
        return result


def all_stored(tensors: dict[str, Tensor]) -> Json:
    return {name: stored(tensor) for name, tensor in tensors.items()}


def random_parameters(model: nn.Module) -> dict[str, Tensor]:
    parameters: dict[str, Tensor] = dict(model.named_parameters())
    for parameter in parameters.values():
        parameter.data = (noise(*parameter.shape) / 2).round(decimals=2)
    return parameters


def gradient_penalty() -> Json:
    critic, images = Critic(), noise(3, 2, 8, 8).requires_grad_()
    parameters = random_parameters(critic)
    scores = critic(images)
    (slopes,) = torch.autograd.grad(scores.sum(), images, create_graph=True)
    loss = scores.mean() + 10 * (slopes.flatten(1).norm(dim=1) - 1).square().mean()
    gradients = dict(zip(parameters, torch.autograd.grad(loss, list(parameters.values())), strict=True))
    results = {"input": stored(images), "loss": stored(loss)}
    return {"parameters": all_stored(parameters), "gradients": all_stored(gradients), **results}


def hessian_vector_product() -> Json:
    block, x = Block(), noise(2, 3, 4)
    parameters = random_parameters(block)
    vector = {name: noise(*parameter.shape) for name, parameter in parameters.items()}
    loss = functional.cross_entropy(block(x).flatten(0, 1), torch.tensor([0, 3, 1, 2, 2, 0]))
    gradients = torch.autograd.grad(loss, list(parameters.values()), create_graph=True)
    products = torch.autograd.grad(gradients, list(parameters.values()), list(vector.values()))
    results = {"input": stored(x), "gradients": all_stored(dict(zip(parameters, products, strict=True)))}
    return {"parameters": all_stored(parameters), "vector": all_stored(vector), **results}


def main() -> None:
    torch.manual_seed(0)
    torch.set_default_dtype(torch.float64)
    cases = {"gradient_penalty": gradient_penalty(), "hessian_vector_product": hessian_vector_product()}
    lines = ",\n".join(f"{json.dumps(name)}: {json.dumps(value)}" for name, value in cases.items())
    Path(__file__).with_name("second_order.json").write_text(f"{{\n{lines}\n}}\n")


if __name__ == "__main__":
    main()
