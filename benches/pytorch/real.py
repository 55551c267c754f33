"""The twins of benches/speed/workloads/real.rs, in PyTorch and exported from it to ONNX Runtime."""

import logging
import tempfile
from pathlib import Path

import models
import torch
from operations import Call, loaded, steps
from torch import Tensor, nn
from torch.nn import functional


def for_inference(name: str, inputs: list[Tensor]) -> tuple[nn.Module, tuple[Tensor, ...]] | None:
    """The model of this operation with its weights, and its arguments."""
    if name not in ("resnet", "minilm"):
        return None
    model, count = (models.resnet18(), 1) if name == "resnet" else (models.MiniLm(), 2)
    return loaded(model, tuple(inputs[count:])).eval(), tuple(inputs[:count])


def in_pytorch(name: str, inputs: list[Tensor], is_channels_last: bool) -> Call | None:
    def arranged(model: nn.Module, first: Tensor) -> Tensor:
        if not is_channels_last:
            return first
        model.to(memory_format=torch.channels_last)
        return first.contiguous(memory_format=torch.channels_last)

    if name == "resnet_step":
        images, labels, *parameters = inputs
        model = loaded(models.resnet18(), tuple(parameters))
        images = arranged(model, images)
        optimizer = torch.optim.SGD(model.parameters(), lr=1e-4, momentum=0.9, fused=True)
        return steps(lambda: functional.cross_entropy(model(images), labels), optimizer)
    if (found := for_inference(name, inputs)) is None:
        return None
    model, (first, *rest) = found
    first = arranged(model, first)
    call: Call = torch.inference_mode()(lambda: model(first, *rest))
    return call


def in_onnx_runtime(name: str, inputs: list[Tensor], threads: int) -> Call | None:
    """With all of its optimisations, for shapes that are fixed."""
    import onnxruntime

    if (found := for_inference(name, inputs)) is None:
        return None
    model, arguments = found
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "model.onnx")
        torch.onnx.export(model, arguments, path, external_data=False, verbose=False)
        session = onnxruntime.InferenceSession(path, options, providers=["CPUExecutionProvider"])
    feed = {port.name: argument.numpy() for port, argument in zip(session.get_inputs(), arguments, strict=True)}
    return lambda: torch.from_numpy(session.run(None, feed)[0])
