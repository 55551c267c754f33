"""What `transformers` computes for the tasks of the llama, embed and resnet examples."""

from collections.abc import Callable
from pathlib import Path

import torch
from transformers import ConvNextImageProcessorPil, PreTrainedTokenizerBase
from transformers.image_utils import load_image

Messages = list[dict[str, str]]


def prompt(tokenizer: PreTrainedTokenizerBase, messages: Messages) -> list[int]:
    return list(tokenizer.apply_chat_template(messages, add_generation_prompt=True, return_dict=False))


@torch.no_grad()
def logits(model: torch.nn.Module, tokens: list[int]) -> torch.Tensor:
    result: torch.Tensor = model(torch.tensor([tokens])).logits[0]
    return result


def answers(
    model: torch.nn.Module, tokenizer: PreTrainedTokenizerBase, questions: list[str], limit: int
) -> list[list[int]]:
    """The likeliest answers in one conversation, with no cache that could share a mistake with the example's."""
    messages: Messages = []
    result = []
    for question in questions:
        messages.append({"role": "user", "content": question})
        asked = prompt(tokenizer, messages)
        answer: list[int] = []
        while len(answer) < limit:
            token = int(logits(model, asked + answer)[-1].argmax())
            if token == tokenizer.eos_token_id:
                break
            answer.append(token)
        messages.append({"role": "assistant", "content": tokenizer.decode(answer)})
        result.append(answer)
    return result


@torch.no_grad()
def embeddings(
    model: torch.nn.Module, tokenizer: PreTrainedTokenizerBase, lines: list[str], limit: int
) -> torch.Tensor:
    """The mean of the states at length 1. Each line goes alone, so no padding is involved."""
    batches = (tokenizer(line, truncation=True, max_length=limit, return_tensors="pt") for line in lines)
    means = torch.cat([model(**batch).last_hidden_state.mean(1) for batch in batches])
    return torch.nn.functional.normalize(means)


def pixels(processor: ConvNextImageProcessorPil, pictures: list[Path]) -> torch.Tensor:
    result: torch.Tensor = processor([load_image(str(path)) for path in pictures], return_tensors="pt").pixel_values
    return result


def train(
    groups: list[dict[str, object]], loss_of_all: Callable[[], torch.Tensor], steps: int, max_norm: float
) -> torch.Tensor:
    """The losses of AdamW's steps at a falling rate. Each step sees all examples, so their order does not matter."""
    optimizer = torch.optim.AdamW(groups)
    schedule = torch.optim.lr_scheduler.LinearLR(optimizer, 1.0, 0.0, steps)
    losses = []
    for _ in range(steps):
        loss = loss_of_all()
        optimizer.zero_grad()
        torch.autograd.backward(loss)
        torch.nn.utils.clip_grad_norm_([p for group in optimizer.param_groups for p in group["params"]], max_norm)
        optimizer.step()
        schedule.step()
        losses.append(loss.item())
    return torch.tensor(losses)
