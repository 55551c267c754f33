"""Writes the files under fixtures/ with `torch.save`. Each tensor counts from 0, unless it says otherwise."""

import argparse
import json
from pathlib import Path
from typing import Any

import torch
from torch import nn

FOLDER = Path(__file__).parent / "fixtures"
TYPES = ["float16", "bfloat16", "float32", "float64", "int8", "int16", "int32", "int64", "uint8", "uint16"]


class Greeting:
    """Unpickling it calls a function."""

    def __reduce__(self) -> tuple[Any, ...]:
        return print, ("hello",)


def counting(*shape: int) -> torch.Tensor:
    return torch.arange(torch.Size(shape).numel(), dtype=torch.float32).reshape(shape)


def write_checkpoint() -> None:
    model = nn.Sequential(nn.Embedding(3, 2), nn.BatchNorm1d(2), nn.Linear(2, 3, bias=False))
    model[0].weight = model[2].weight = nn.Parameter(counting(3, 2))
    checkpoint = {
        "model": model.state_dict(),
        "history": [{"loss": counting(2)}, 0.5],
        "epoch": 3,
        "options": argparse.Namespace(rate=0.1, device=torch.device("cpu")),
        "version": torch.__version__,
    }
    torch.save(checkpoint, FOLDER / "checkpoint.pt")
    torch.save(checkpoint, FOLDER / "legacy.pt", _use_new_zipfile_serialization=False)


def write_tensors() -> None:
    whole = counting(3, 4)
    tensors = {name: counting(2, 3).to(getattr(torch, name)) for name in TYPES}
    tensors |= {"flags": counting(3) > 0, "empty": counting(0, 2), "scalar": whole[1, 1]}
    tensors |= {"transposed": whole.T[1:3], "expanded": whole[2, :2].expand(2, 2)}
    torch.save(tensors, FOLDER / "tensors.pt")


def write_shards() -> None:
    (FOLDER / "hub").mkdir(exist_ok=True)
    files = {"weight": "pytorch_model-00001-of-00002.bin", "bias": "pytorch_model-00002-of-00002.bin"}
    torch.save({"weight": counting(2, 3)}, FOLDER / "hub" / files["weight"])
    torch.save({"bias": counting(2)}, FOLDER / "hub" / files["bias"], _use_new_zipfile_serialization=False)
    (FOLDER / "hub" / "pytorch_model.bin.index.json").write_text(json.dumps({"weight_map": files}) + "\n")


def write_refused() -> None:
    code = {"weight": counting(1), "extra": [Greeting()]}
    torch.save(code, FOLDER / "code.pt")
    torch.save(code, FOLDER / "legacy-code.pt", _use_new_zipfile_serialization=False)
    torch.save({"a.b": counting(1), "a": {"b": counting(2)}}, FOLDER / "namesakes.pt")
    torch.save({"weight": counting(2, 2).to_sparse()}, FOLDER / "sparse.pt")
    torch.save(counting(2), FOLDER / "lone.pt")


if __name__ == "__main__":
    FOLDER.mkdir(exist_ok=True)
    write_checkpoint()
    write_tensors()
    write_shards()
    write_refused()
