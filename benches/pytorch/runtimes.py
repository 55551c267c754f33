"""What each peer that runs in Python makes of an operation. A library is imported only by the peer that needs it."""

import os

import layers
import methods
import real
import torch
from operations import Call, Operations
from torch import Tensor

PYTORCH = ("eager", "compile", "channels-last")
OTHERS = ("onnx", "llama-cpp", "jax")


def describe(runtime: str) -> str:
    """The version of one of the `OTHERS`."""
    if runtime == "onnx":
        import onnxruntime

        return str(onnxruntime.__version__)
    if runtime == "jax":
        import jax

        return str(jax.__version__)
    import llama_cpp

    return f"from llama-cpp-python {llama_cpp.__version__}, {llama_cpp.llama_print_system_info().decode()}"


def product_in_jax(a: Tensor, b: Tensor) -> Call | None:
    import jax

    # XLA takes a thread for each core, and has no setting for fewer.
    if torch.get_num_threads() != os.cpu_count():
        return None
    left, right, multiply = jax.numpy.asarray(a.numpy()), jax.numpy.asarray(b.numpy()), jax.jit(jax.numpy.matmul)
    return lambda: torch.from_dlpack(multiply(left, right).block_until_ready())


def prepare(runtime: str, operation: str, inputs: list[Tensor]) -> Call | None:
    """The call to time, or `None` if the operation is not one for this runtime."""
    name, *words = operation.split()
    numbers, threads = [int(word) for word in words], torch.get_num_threads()
    if runtime == "onnx":
        return real.in_onnx_runtime(name, inputs, threads)
    if runtime == "jax":
        return product_in_jax(*inputs) if name == "matmul" and inputs[0].dtype == torch.float32 else None
    if runtime == "llama-cpp":
        import smollm

        return smollm.prepare(numbers[0], inputs, threads)
    if (row := name.removeprefix("sweep_")) != name:
        axis, has_gradient = numbers
        return (layers.prepare if row in layers.LAYERS else methods.prepare)(row, axis, has_gradient, *inputs)
    found = real.in_pytorch(name, inputs, runtime == "channels-last")
    return found or getattr(Operations(runtime == "compile"), name)(*numbers, *inputs)
