"""Replays the graphs in a log of the stand-in cuDNN on the real one. `tests/plan-cudnn` runs it."""

import ctypes
import json
import sys
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Any

# The numbers are those of cudnn_graph.h.
ENGINE, ENGINECFG, ENGINEHEUR, EXECUTION_PLAN, DEVICEPROP = 2, 3, 4, 5, 38
INT64, HEUR_MODE, NUMERICAL_NOTE, DESCRIPTOR, CHAR = 3, 8, 11, 15, 24
C_TYPES: dict[int, Any] = {
    1: ctypes.c_int,  # a data type
    2: ctypes.c_bool,
    INT64: ctypes.c_int64,
    4: ctypes.c_float,
    5: ctypes.c_double,
    7: ctypes.c_int,  # a convolution mode
    HEUR_MODE: ctypes.c_int,
    NUMERICAL_NOTE: ctypes.c_int,
    DESCRIPTOR: ctypes.c_void_p,
    CHAR: ctypes.c_ubyte,
}
ENGINEHEUR_MODE, ENGINEHEUR_OPERATION_GRAPH, ENGINEHEUR_RESULTS, ENGINEHEUR_DEVICEPROP = 200, 201, 202, 204
ENGINECFG_ENGINE = 300
EXECUTION_PLAN_ENGINE_CONFIG, EXECUTION_PLAN_DEVICEPROP = 401, 407
ENGINE_NUMERICAL_NOTE = 1303
DEVICEPROP_JSON_REPRESENTATION = 2702
MODE_A, MODE_FALLBACK = 3, 2

TENSOR_CORE = 0
# DOWN_CONVERT_INPUTS, REDUCED_PRECISION_REDUCTION, FFT, NONDETERMINISTIC, and WINOGRAD with its three tile sizes.
INEXACT = frozenset(range(1, 9))
MAX_NOTES = 32

H100 = {
    "deviceVer": 900,
    "multiProcessorCount": 132,
    "warpSize": 32,
    "maxSharedMemoryPerBlock": 49152,
    "maxSharedMemoryPerBlockOptin": 232448,
    "oversizedSharedMemoryPerBlock": 0,
    "reservedSharedMemoryPerBlock": 1024,
    "maxRegistersPerSM": 65536,
    "maxCtasPerSM": 32,
    "maxThreadsPerBlock": 1024,
    "maxThreadsPerSM": 2048,
    "regsPerBlock": 65536,
    "totalGlobalMem": 80 << 30,
    "smClockRateKHz": 1_980_000,
    "l2CacheSize": 50 << 20,
    "maxBlockSize": [1024, 1024, 64],
    "memClockRateKHz": 2_619_000,
    "maxGridSize": [2**31 - 1, 65535, 65535],
    "supportCoopLaunch": 1,
    "pciDeviceId": 0,
    "isTccDriver": 0,
    "cudaDeviceId": 0,
    "driverVer": 13000,
    "deviceName": "NVIDIA H100 80GB HBM3",
    "smCountOrigin": 0,
    "memoryBusWidth": 5120,
}

Attribute = tuple[int, int, Sequence[Any]]


class Refused(Exception):
    """cuDNN returned an error, or has no engine that will do."""


class Planner:
    """Makes descriptors, which live until `cleanup` closes."""

    def __init__(self, cudnn: ctypes.CDLL, cleanup: ExitStack) -> None:
        self.cudnn = cudnn
        self.cleanup = cleanup
        self.device = self.build(DEVICEPROP, (DEVICEPROP_JSON_REPRESENTATION, CHAR, json.dumps(H100).encode()))

    def call(self, function: str, *arguments: object) -> None:
        if status := getattr(self.cudnn, function)(*arguments):
            reason = ctypes.create_string_buffer(1024)
            self.cudnn.cudnnGetLastErrorString(reason, ctypes.c_size_t(len(reason)))
            raise Refused(f"{function} gave {status}: {reason.value.decode(errors='replace')}")

    def create(self, kind: int) -> ctypes.c_void_p:
        descriptor = ctypes.c_void_p()
        self.call("cudnnBackendCreateDescriptor", kind, ctypes.byref(descriptor))
        self.cleanup.callback(self.cudnn.cudnnBackendDestroyDescriptor, descriptor)
        return descriptor

    def build(self, kind: int, *attributes: Attribute) -> ctypes.c_void_p:
        descriptor = self.create(kind)
        for name, element, values in attributes:
            array = (C_TYPES[element] * len(values))(*values)
            self.call("cudnnBackendSetAttribute", descriptor, name, element, ctypes.c_int64(len(values)), array)
        self.call("cudnnBackendFinalize", descriptor)
        return descriptor

    def get(self, descriptor: ctypes.c_void_p, name: int, element: int, room: Sequence[Any]) -> tuple[int, list[Any]]:
        """The count that cuDNN gives, and `room` as it has filled it."""
        array, count = (C_TYPES[element] * len(room))(*room), ctypes.c_int64()
        arguments = ctypes.c_int64(len(room)), ctypes.byref(count), array if room else None
        self.call("cudnnBackendGetAttribute", descriptor, name, element, *arguments)
        return count.value, list(array)

    def replay(self, logged: dict[str, Any]) -> ctypes.c_void_p:
        attributes = []
        for attribute in logged["attributes"]:
            values = attribute["values"]
            if attribute["type"] == DESCRIPTOR:
                values = [self.replay(child) for child in values]
            attributes.append((attribute["name"], attribute["type"], values))
        return self.build(logged["kind"], *attributes)

    def configurations(self, graph: ctypes.c_void_p) -> Iterator[ctypes.c_void_p]:
        for mode in MODE_A, MODE_FALLBACK:
            try:
                heuristic = self.build(
                    ENGINEHEUR,
                    (ENGINEHEUR_OPERATION_GRAPH, DESCRIPTOR, [graph]),
                    (ENGINEHEUR_MODE, HEUR_MODE, [mode]),
                    (ENGINEHEUR_DEVICEPROP, DESCRIPTOR, [self.device]),
                )
                count, _ = self.get(heuristic, ENGINEHEUR_RESULTS, DESCRIPTOR, [])
                results = [self.create(ENGINECFG) for _ in range(count)]
                count, _ = self.get(heuristic, ENGINEHEUR_RESULTS, DESCRIPTOR, results)
            except Refused:
                if mode == MODE_FALLBACK:
                    raise
            else:
                yield from results[:count]

    def notes(self, configuration: ctypes.c_void_p) -> set[int]:
        engine = self.create(ENGINE)
        self.get(configuration, ENGINECFG_ENGINE, DESCRIPTOR, [engine])
        count, notes = self.get(engine, ENGINE_NUMERICAL_NOTE, NUMERICAL_NOTE, [0] * MAX_NOTES)
        return set(notes[:count])

    def plan(self, entry: dict[str, Any]) -> None:
        """Raises `Refused` unless some engine with none of the unwanted notes has a plan for the graph."""
        unwanted = INEXACT if entry["tensor_cores"] else INEXACT | {TENSOR_CORE}
        refusal = Refused(f"no engine is free of the notes {sorted(unwanted)}")
        for configuration in self.configurations(self.replay(entry["graph"])):
            if self.notes(configuration) & unwanted:
                continue
            try:
                self.build(
                    EXECUTION_PLAN,
                    (EXECUTION_PLAN_ENGINE_CONFIG, DESCRIPTOR, [configuration]),
                    (EXECUTION_PLAN_DEVICEPROP, DESCRIPTOR, [self.device]),
                )
                return
            except Refused as error:
                refusal = error
        raise refusal


def main(log: Path) -> None:
    # Each process that wrote to the log has left its own copy of a graph.
    lines = list(dict.fromkeys(log.read_text().splitlines())) if log.exists() else []
    if not lines:
        sys.exit(f"plan-cudnn: {log} holds no graphs")
    cudnn = ctypes.CDLL("libcudnn.so.9")
    failures = 0
    for line in lines:
        with ExitStack() as cleanup:
            try:
                Planner(cudnn, cleanup).plan(json.loads(line))
            except Refused as error:
                failures += 1
                print(f"plan-cudnn: {error}\n    for {line}", file=sys.stderr)
    print(f"plan-cudnn: {len(lines) - failures} of {len(lines)} graphs have a plan for an H100")
    sys.exit(1 if failures else 0)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
