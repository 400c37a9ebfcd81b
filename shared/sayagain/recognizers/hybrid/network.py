"""A small time-delay network. One forward function serves JAX, which trains it, and NumPy, which runs it."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from sayagain.arrays import Floats
from sayagain.audio.spectrum import N_BANDS
from sayagain.features.frames import FLOOR

WIDTH = 128
DILATIONS = (1, 2, 5)  # each step sees 160 ms to either side
N_INPUTS = 2 * 2 * N_BANDS  # two frames a step, and two views of each

NOISE = 0  # the output for a step outside any word
OTHER = 1  # for a step of speech that is no command
FIRST_STATE = 2


def inputs(mel: Floats, noise: Floats) -> Floats:
    """(n_frames / 2, N_INPUTS): log power with the noise's mean taken off, and log power over that mean."""
    level = np.log(np.maximum(mel - noise, 0.15 * mel) + FLOOR)
    above = np.log((mel + FLOOR) / (noise + FLOOR))
    return np.concatenate([(level + 6) * 0.35, (above - 0.5) * 0.6], axis=1).reshape(-1, N_INPUTS)


def _taps(xp: Any, rows: Any, dilation: int) -> Any:
    edge = xp.zeros((dilation, rows.shape[1]), rows.dtype)
    around = xp.concatenate([edge, rows, edge])
    return xp.concatenate([around[: -2 * dilation], rows, around[2 * dilation :]], axis=1)


def _normalized(xp: Any, rows: Any) -> Any:
    return rows * (1 / xp.sqrt((rows * rows).sum(axis=1, keepdims=True) * (1 / WIDTH) + 1e-3))


def hidden(xp: Any, weights: Mapping[str, Any], steps: Any) -> Any:
    """(n_steps, WIDTH), from which `weights["output"]` and its bias give each state's logit."""
    rows = steps @ weights["input"]
    rows = xp.maximum(rows + weights["input_bias"], 0)
    for layer, dilation in enumerate(DILATIONS):
        taps = _taps(xp, _normalized(xp, rows), dilation)
        rows = rows + xp.maximum(taps @ weights[f"layer{layer}"] + weights[f"layer{layer}_bias"], 0)
    return _normalized(xp, rows)


def initial_weights(n_outputs: int, rng: np.random.Generator) -> dict[str, Floats]:
    shapes = {"input": (N_INPUTS, WIDTH)} | {f"layer{n}": (3 * WIDTH, WIDTH) for n in range(len(DILATIONS))}
    weights: dict[str, Floats] = {}
    for name, (n_in, n_out) in shapes.items():
        weights[name] = rng.normal(0, n_in**-0.5, (n_in, n_out)).astype(np.float32)
        weights[f"{name}_bias"] = np.zeros(n_out, np.float32)
    weights["output"] = np.zeros((n_outputs, WIDTH), np.float32)
    weights["output_bias"] = np.zeros(n_outputs, np.float32)
    return weights
