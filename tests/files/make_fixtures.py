"""Writes the files under fixtures/ with NumPy, safetensors, PyTorch and the Hub's library themselves.

The tests know the values: unless it says otherwise, each array counts from 0 in row-major order.
version-1*.safetensors are not written here. They are the kept checkpoints of that format, and must never change.
"""

import gzip
import io
import json
import pickle
import zipfile
from pathlib import Path
from typing import Any
from unittest.mock import patch

import numpy as np
import safetensors.numpy
import torch
from huggingface_hub import save_torch_state_dict
from numpy.typing import NDArray
from safetensors.torch import save_file

FOLDER = Path(__file__).parent / "fixtures"
NUMPY_TYPES = ["f2", "f4", "f8", "i1", "i2", "i4", "i8", "u1", "u2", "u4", "u8"]
TORCH_TYPES = ["float16", "bfloat16", "float32", "float64", "int8", "int16", "int32", "int64"]
TORCH_TYPES += ["uint8", "uint16", "uint32", "uint64", "float8_e4m3fn", "float8_e5m2"]
FLOAT8_TYPES = ["float8_e4m3fn", "float8_e5m2", "float8_e4m3fnuz", "float8_e5m2fnuz", "float8_e8m0fnu"]


def counting(dtype: str, *shape: int) -> NDArray[Any]:
    return np.arange(int(np.prod(shape))).astype(dtype).reshape(shape)


def write_npy() -> None:
    for major in (1, 2, 3):
        with (FOLDER / f"version-{major}.npy").open("wb") as file:
            np.lib.format.write_array(file, counting("<f4", 2, 3, 4), version=(major, 0))
    np.save(FOLDER / "fortran.npy", np.asfortranarray(counting("<f4", 2, 3, 4)))
    np.save(FOLDER / "big-endian.npy", counting(">f8", 2, 3, 4))
    np.save(FOLDER / "fortran-big-endian.npy", np.asfortranarray(counting(">i2", 2, 3, 4)))
    np.save(FOLDER / "scalar.npy", np.float32(2.5))
    np.save(FOLDER / "empty.npy", counting("<i8", 0))
    np.save(FOLDER / "flags.npy", np.array([True, False, True]))
    with (FOLDER / "appended.npy").open("wb") as file:
        np.save(file, counting("<f4", 2, 3, 4))
        np.save(file, counting("<i8", 2))
    (FOLDER / "gzipped.npy.gz").write_bytes(gzip.compress((FOLDER / "version-1.npy").read_bytes(), mtime=0))


def write_npz() -> None:
    types: dict[str, Any] = {order + code: counting(order + code, 2, 3) for code in NUMPY_TYPES for order in "<>"}
    np.savez_compressed(FOLDER / "types.npz", **types)
    np.savez(
        FOLDER / "mixed.npz",
        counts=counting("<f4", 2, 3),
        signed=np.array([-128, 127], "i1"),
        odd=np.array([2**24 + 1], "<i8"),
        even=np.array([2**40], "<i8"),
        largest=np.array([2**63 - 1], "<i8"),
        huge=np.array([2**63], "<u8"),
        loose_flags=np.array([0, 2, 255], "u1").view(bool),
        complex=np.array([1j]),
        words=np.array(["a"]),
        objects=np.array([{}], object),
        records=np.zeros(1, [("a", "<i4")]),
        times=np.zeros(1, "M8[s]"),
        void=np.zeros(1, "V2"),
        long=np.zeros(1, np.longdouble),
    )
    np.savez(FOLDER / "none.npz")


class Pipe(io.BytesIO):
    """A stream that cannot seek, so that a member's size follows its data."""

    def seek(self, offset: int, whence: int = 0, /) -> int:
        raise OSError


def write_unusual_archives() -> None:
    arrays: dict[str, Any] = {
        "a/b.npy": counting("<f4", 2, 3),
        "deep": counting("<f4", *[1] * 64),
        "empty": counting("<f4", 3, 0),
        "scalar": counting("<f4"),
        '\u00e9\U0001f600 "\t': counting("<f4", 2),
    }
    safetensors.numpy.save_file(arrays, FOLDER / "unusual.safetensors")
    safetensors.numpy.save_file({}, FOLDER / "none.safetensors")

    arrays["a/b.npy"] = np.asfortranarray(counting(">f4", 2, 3))
    pipe = Pipe()
    np.savez_compressed(pipe, **arrays)
    (FOLDER / "streamed.npz").write_bytes(pipe.getvalue())

    with patch.object(zipfile, "ZIP64_LIMIT", 1):
        np.savez(FOLDER / "zip64.npz", **arrays)
    # In an archive that is really as large, the short record at the end has no room for the directory's place.
    data = (FOLDER / "zip64.npz").read_bytes()
    (FOLDER / "zip64.npz").write_bytes(data[:-6] + b"\xff" * 4 + data[-2:])

    np.savez(FOLDER / "nested.npz", inner=np.frombuffer(pipe.getvalue(), "u1"))


def write_lying_npz() -> None:
    """The header of each member and the directory agree on 100 MB that are not there."""
    member = io.BytesIO()
    np.lib.format.write_array_header_1_0(member, {"descr": "|u1", "fortran_order": False, "shape": (10**8,)})
    with zipfile.ZipFile(FOLDER / "lying.npz", "w") as archive:
        for name, method in (("stored", zipfile.ZIP_STORED), ("deflated", zipfile.ZIP_DEFLATED)):
            entry = zipfile.ZipInfo(f"{name}.npy")
            archive.writestr(entry, member.getvalue(), method)
            entry.file_size += 10**8
            entry.compress_size += 10**8


def write_small_floats() -> None:
    """Every bit pattern, beside what it means."""
    patterns = {}
    for name in FLOAT8_TYPES:
        patterns[name] = torch.arange(256).to(torch.uint8).view(getattr(torch, name))
        patterns[f"{name}.expected"] = patterns[name].to(torch.bfloat16)
    # PyTorch has no conversion for this one. It packs the first of two values into the low bits.
    patterns["float4"] = torch.tensor(list(bytes.fromhex("1032547698badcfe")), dtype=torch.uint8)
    patterns["float4"] = patterns["float4"].view(torch.float4_e2m1fn_x2)
    sizes = torch.tensor([0, 0.5, 1, 1.5, 2, 3, 4, 6], dtype=torch.bfloat16)
    patterns["float4.expected"] = torch.cat([sizes, -sizes])
    save_file(patterns, FOLDER / "small-floats.safetensors")


def write_hub_shards() -> None:
    weight = torch.arange(6.0).reshape(2, 3)
    (FOLDER / "hub").mkdir(exist_ok=True)
    state = {"0.weight": weight, "0.bias": torch.arange(2.0), "1.weight": weight}
    save_torch_state_dict(state, FOLDER / "hub", max_shard_size=24)


def write_safetensors() -> None:
    counts = torch.arange(6).reshape(2, 3)
    tensors = {name: counts.to(getattr(torch, name)).clone() for name in TORCH_TYPES}
    tensors |= {"bool": counts % 2 == 1, "complex64": counts.to(torch.complex64)}
    save_file(tensors, FOLDER / "types.safetensors", {"format": "pt"})

    shards = {"shard-1.safetensors": {"weight": counts.float()}, "shard-2.safetensors": {"bias": torch.arange(2.0)}}
    for file, shard in shards.items():
        save_file(shard, FOLDER / file, {"format": "pt"})
    weight_map = {name: file for file, shard in shards.items() for name in shard}
    index = {"metadata": {"total_size": 32}, "weight_map": weight_map}
    (FOLDER / "shards.index.json").write_text(json.dumps(index, indent=2) + "\n")


def write_idx() -> None:
    for name, code, dtype in (("bytes", 0x08, "u1"), ("floats", 0x0D, ">f4")):
        data = bytes([0, 0, code, 3]) + np.array([2, 3, 4], ">u4").tobytes() + counting(dtype, 2, 3, 4).tobytes()
        (FOLDER / f"{name}.idx").write_bytes(data)
    (FOLDER / "bytes.idx.gz").write_bytes(gzip.compress((FOLDER / "bytes.idx").read_bytes(), mtime=0))


def write_pickles() -> None:
    torch.save({"weight": torch.zeros(1)}, FOLDER / "zipped.pt")
    torch.save({"weight": torch.zeros(1)}, FOLDER / "legacy.pt", _use_new_zipfile_serialization=False)
    for protocol in (0, 1, 5):
        (FOLDER / f"protocol-{protocol}.pkl").write_bytes(pickle.dumps({"weight": [0.0]}, protocol))


if __name__ == "__main__":
    write_npy()
    write_npz()
    write_unusual_archives()
    write_lying_npz()
    write_small_floats()
    write_hub_shards()
    write_safetensors()
    write_idx()
    write_pickles()
