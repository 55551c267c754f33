"""One rank of PyTorch's side of benches/speed/ranks.rs, which starts it under mpiexec."""

import argparse
import json
import os
import sys
import time

import torch
from operations import Call, Operations, loaded
from peer import load_inputs
from torch import Tensor, distributed, nn

BATCH = 16


class Averaged(Operations):
    """The training steps, with gradients that are averaged over the ranks."""

    def _training(self, model: nn.Module, x: Tensor, labels: Tensor, *parameters: Tensor) -> Call:
        # Gradients that lie in their buckets save DistributedDataParallel a copy.
        replica = nn.parallel.DistributedDataParallel(loaded(model, parameters), gradient_as_bucket_view=True)
        return super()._training(replica, x, labels, *parameters)


def variable(*names: str) -> int:
    """A number that MPICH's launcher and Open MPI's give different names."""
    return next(int(os.environ[name]) for name in names if name in os.environ)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("mode", choices=["apart", "averaged"])
    parser.add_argument("device", choices=["cpu", "cuda"])
    parser.add_argument("inputs")
    parser.add_argument("store", help="a new file, through which the ranks find each other")
    for name in ["threads", "checked_steps", "timed_steps"]:
        parser.add_argument(name, type=int)
    options = parser.parse_args()

    rank, size = variable("PMI_RANK", "OMPI_COMM_WORLD_RANK"), variable("PMI_SIZE", "OMPI_COMM_WORLD_SIZE")
    is_cuda = options.device == "cuda"
    device = torch.device("cuda", rank) if is_cuda else torch.device("cpu")
    if is_cuda:
        torch.cuda.set_device(device)
    torch.set_num_threads(options.threads)
    distributed.init_process_group("nccl" if is_cuda else "gloo", f"file://{options.store}", rank=rank, world_size=size)

    texts, labels, *parameters = load_inputs(options.inputs, device)
    operations = (Averaged if options.mode == "averaged" else Operations)(compiled=False)
    step = operations.gpt_step(texts.split(BATCH)[rank], labels.split(BATCH)[rank], *parameters)
    losses = torch.stack([step() for _ in range(options.checked_steps)]).detach()
    distributed.all_reduce(losses)
    mean_losses = (losses / size).tolist()

    began = time.perf_counter()
    for _ in range(options.timed_steps):
        step()
    if is_cuda:
        torch.cuda.synchronize()
    seconds = (time.perf_counter() - began) / options.timed_steps
    # In one write, so that the ranks' lines do not mix.
    sys.stdout.write(json.dumps({"losses": mean_losses, "seconds": seconds}) + "\n")
    distributed.destroy_process_group()


if __name__ == "__main__":
    main()
