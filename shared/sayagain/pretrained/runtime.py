"""OpenVINO, without its telemetry, on one thread."""

import sys
import threading
from collections.abc import Sequence
from functools import cache
from typing import Any

from numpy.typing import NDArray

# Importing OpenVINO imports its model converter, which reports that to Intel. Nothing else in the library
# reports anything, and it does without the converter when this makes the import fail.
sys.modules.setdefault("openvino.tools.ovc", None)  # type: ignore[arg-type]

import openvino as ov  # noqa: E402
import openvino.opset15 as op  # noqa: E402

__all__ = ["Node", "Program", "core", "op"]

type Node = Any

_OPTIONS = {
    "INFERENCE_NUM_THREADS": 1,  # Work is spread by running more workers.
    "ENABLE_CPU_PINNING": False,  # Pinned, every process would take the same core.
    # Only some processors multiply in 16 or 8 bits, and results must be the same on all.
    "INFERENCE_PRECISION_HINT": "f32",
    "DYNAMIC_QUANTIZATION_GROUP_SIZE": 0,
    "CPU_RUNTIME_CACHE_CAPACITY": 1000,  # Of kernels, which differ with the audio's length.
}


@cache
def core() -> Any:
    return ov.Core()


class Program:
    """A compiled graph. Safe to share between threads."""

    def __init__(self, inputs: Sequence[Node], outputs: Sequence[Node]) -> None:
        self._compiled = core().compile_model(ov.Model(list(outputs), list(inputs)), "CPU", _OPTIONS)
        self._local = threading.local()

    def __call__(self, *inputs: NDArray[Any]) -> tuple[NDArray[Any], ...]:
        """The inputs must be contiguous float32. The outputs are overwritten by this thread's next call."""
        if not hasattr(self._local, "request"):
            self._local.request = self._compiled.create_infer_request()
        request = self._local.request
        # Handing `infer` the arrays themselves takes a fifth as long again as one token's pass.
        request.set_input_tensors({i: ov.Tensor(own, shared_memory=True) for i, own in enumerate(inputs)})
        return tuple(request.infer(share_outputs=True).to_tuple())
