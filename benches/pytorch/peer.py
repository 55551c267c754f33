"""The side of the benchmark that runs in Python. It answers the requests that benches/speed/peer.rs describes."""

import argparse
import ctypes
import json
import os
import statistics
import sys
import time
from pathlib import Path
from typing import Any, TextIO

import runtimes
import torch
from operations import Call
from safetensors.torch import load_file, save_file
from torch import Tensor

LEAST_SAMPLES = 3


def load_inputs(path: str, device: torch.device) -> list[Tensor]:
    """Copies, so that they lie in PyTorch's own memory and not in the file's."""
    inputs = []
    for name, stored in sorted(load_file(path).items()):
        order = [int(axis) for axis in name.partition(".")[2]] or [*range(stored.dim())]
        inputs.append(torch.empty_permuted(stored.shape, order, dtype=stored.dtype, device=device).copy_(stored))
    return inputs


def save_results(call: Call, calls: int, path: str) -> None:
    results: list[Tensor] = []
    for _ in range(calls):
        returned = call()
        results.extend(returned if isinstance(returned, tuple) else [returned])
    save_file({f"{i:03}": result.detach().float().cpu().contiguous() for i, result in enumerate(results)}, path)


def median_seconds(call: Call, device: torch.device, turn: float) -> float:
    """One turn, by the rule of benches/speed/timing.rs."""

    def seconds() -> float:
        began = time.perf_counter()
        call()
        if device.type == "cuda":
            torch.cuda.synchronize(device)
        return time.perf_counter() - began

    seconds()
    end = time.perf_counter() + turn
    samples: list[float] = []
    while len(samples) < LEAST_SAMPLES or time.perf_counter() < end:
        samples.append(seconds())
    return statistics.median(samples)


def wait_until_idle() -> None:
    """OpenMP's threads spin for a while after their work. Forbidding that would slow PyTorch down."""
    pause = 0.02
    for _ in range(250):
        used = time.process_time()
        time.sleep(pause)
        if time.process_time() - used < pause / 20:
            return
    raise RuntimeError("its threads do not go to sleep; unset OMP_WAIT_POLICY and KMP_BLOCKTIME")


def prepare_hardware(device: torch.device, compiled: bool) -> str:
    """Returns the name of the GPU, or of the vector instructions that will be used."""
    if device.type == "cuda":
        return str(torch.cuda.get_device_name(device))
    if not compiled:
        return str(torch.backends.cpu.get_cpu_capability())
    from torch._inductor import config, cpu_vec_isa

    # On conda-forge SLEEF is a library of its own, which compiled code is not linked to. The compiler's trial of vector
    # code then fails, and it emits scalar loops without a word, which would flatter situ.
    for library in Path(sys.prefix, "lib").glob("libsleef.so*"):
        ctypes.CDLL(str(library), ctypes.RTLD_GLOBAL)
        config.cpp.vec_isa_ok = True
    instructions = cpu_vec_isa.pick_vec_isa()
    if not instructions:
        raise RuntimeError("torch.compile would use no vector instructions")
    return str(instructions).upper()


def serve(device: torch.device, runtime: str, answers: TextIO) -> None:
    def send(answer: dict[str, Any]) -> None:
        print(json.dumps(answer), file=answers, flush=True)

    if runtime in runtimes.PYTORCH:
        send({"description": f"{torch.__version__}, with {prepare_hardware(device, runtime == 'compile')}"})
    else:
        send({"description": runtimes.describe(runtime)})
    for request in map(json.loads, sys.stdin):
        try:
            if "prepare" in request:
                found = runtimes.prepare(runtime, request["prepare"], load_inputs(request["inputs"], device))
                if found:
                    call = found
                    save_results(call, request["calls"], request["results"])
                answer: dict[str, Any] = {"declined": not found}
            else:
                answer = {"seconds": median_seconds(call, device, request["time"])}
            wait_until_idle()
            send(answer)
        except Exception as error:
            send({"error": f"{type(error).__name__}: {error}"})


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("device", type=torch.device)
    parser.add_argument("--threads", type=int, required=True)
    parser.add_argument("--runtime", choices=runtimes.PYTORCH + runtimes.OTHERS, default="eager")
    options = parser.parse_args()

    torch.set_num_threads(options.threads)
    # On a GPU, convolutions would otherwise round their inputs, where situ's do not.
    torch.backends.cudnn.allow_tf32 = False
    # Otherwise a pool of compiling processes starts in the background, during another side's turn.
    os.environ["TORCHINDUCTOR_COMPILE_THREADS"] = "1"
    # What a library prints must not be taken for an answer.
    answers = os.fdopen(os.dup(sys.stdout.fileno()), "w")
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())
    serve(options.device, options.runtime, answers)


if __name__ == "__main__":
    main()
