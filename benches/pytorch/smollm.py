"""The Llama of benches/speed/workloads/models in llama.cpp, which is given the same weights as a GGUF file."""

import tempfile
import timeit
import weakref
from pathlib import Path

import gguf
import llama_cpp
import numpy
import torch
from models import LLAMA_HEAD, LLAMA_LAYERS
from operations import Call
from torch import Tensor

# In the order of situ's parameters.
PARTS = ["attn_norm", "ffn_norm", "attn_q", "attn_k", "attn_v", "attn_output", "ffn_gate", "ffn_up", "ffn_down"]
NAMES = ["token_embd", *(f"blk.{layer}.{part}" for layer in range(LLAMA_LAYERS) for part in PARTS), "output_norm"]


def write_model(path: Path, weights: dict[str, Tensor]) -> None:
    writer = gguf.GGUFWriter(path, "llama")
    vocabulary, width = weights["token_embd"].shape
    writer.add_tokenizer_model("no_vocab")
    writer.add_vocab_size(vocabulary)
    writer.add_context_length(8192)
    writer.add_embedding_length(width)
    writer.add_block_count(LLAMA_LAYERS)
    writer.add_feed_forward_length(len(weights["blk.0.ffn_up"]))
    writer.add_head_count(width // LLAMA_HEAD)
    writer.add_head_count_kv(len(weights["blk.0.attn_k"]) // LLAMA_HEAD)
    writer.add_layer_norm_rms_eps(1e-5)
    writer.add_rope_freq_base(1e5)
    for name, weight in weights.items():
        # llama.cpp turns neighbours, where situ's model pairs the two halves of a head.
        is_turned = name.endswith(("attn_q", "attn_k"))
        rows = weight.unflatten(0, (-1, 2, LLAMA_HEAD // 2)).transpose(1, 2).flatten(0, 2) if is_turned else weight
        if rows.dim() == 1:
            writer.add_tensor(f"{name}.weight", rows.float().numpy())
        else:
            writer.add_tensor(
                f"{name}.weight", rows.view(torch.uint8).numpy(), raw_dtype=gguf.GGMLQuantizationType.BF16
            )
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


def continuation(path: Path, text: list[int], context: int, threads: int, is_flash: bool) -> Call:
    """The call that gives the logits after `text`, of which the first `context` tokens are in the cache."""
    model = llama_cpp.Llama(
        str(path), n_ctx=len(text), n_threads=threads, n_threads_batch=threads, flash_attn=is_flash, verbose=False
    )
    model.eval(text[:context])

    def call() -> Tensor:
        model.n_tokens = context
        model.eval(text[context:])
        logits = llama_cpp.llama_get_logits_ith(model.ctx, -1)
        return torch.tensor(numpy.ctypeslib.as_array(logits, (1, model.n_vocab())))

    weakref.finalize(call, model.close)
    return call


def prepare(context: int, inputs: list[Tensor], threads: int) -> Call:
    """With flash attention or without, whichever is faster here."""
    text, *weights = inputs
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "model.gguf")
        write_model(path, dict(zip(NAMES, weights, strict=True)))
        calls = [continuation(path, text[0].tolist(), context, threads, is_flash) for is_flash in (False, True)]
    return min(calls, key=lambda call: min(timeit.repeat(call, number=1, repeat=8)))
