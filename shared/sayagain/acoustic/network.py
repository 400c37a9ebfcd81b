"""A small time-delay network. One forward function serves JAX, which trains it, and NumPy, which runs it."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from sayagain.arrays import Floats
from sayagain.audio.spectrum import N_BANDS
from sayagain.features.frames import FLOOR

WIDTH = 128
DILATIONS = (1, 2, 5)  # with the local layers, each step sees 220 ms to either side
PLACES = N_BANDS // 4 - 1  # of a patch of 8 bands, at a stride of 4
SHAPES = 16  # that the local layers look for in a patch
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


def _layer(xp: Any, weights: Mapping[str, Any], name: str, rows: Any) -> Any:
    return xp.maximum(rows @ weights[name] + weights[f"{name}_bias"], 0)


def _normalized(xp: Any, rows: Any) -> Any:
    return rows * (1 / xp.sqrt((rows * rows).sum(axis=1, keepdims=True) * (1 / WIDTH) + 1e-3))


def _local(xp: Any, weights: Mapping[str, Any], steps: Any) -> Any:
    """(n_steps, PLACES * SHAPES). Onsets, glides and harmonics look alike at any height, so all places
    share their weights and each learns from the others' examples."""
    fours = steps.reshape(len(steps), -1, N_BANDS).transpose(0, 2, 1).reshape(len(steps), PLACES + 1, -1)
    patches = xp.concatenate([fours[:, :-1], fours[:, 1:]], axis=2).reshape(len(steps) * PLACES, -1)
    rows = _layer(xp, weights, "patch", _taps(xp, patches, PLACES))
    return (rows + _layer(xp, weights, "shape", _taps(xp, rows, 2 * PLACES))).reshape(len(steps), -1)


def hidden(xp: Any, weights: Mapping[str, Any], steps: Any) -> Any:
    """(n_steps, WIDTH), from which `weights["output"]` and its bias give each state's logit."""
    rows = steps @ weights["input"] + _local(xp, weights, steps) @ weights["local"]
    rows = xp.maximum(rows + weights["input_bias"], 0)
    for layer, dilation in enumerate(DILATIONS):
        rows = rows + _layer(xp, weights, f"layer{layer}", _taps(xp, _normalized(xp, rows), dilation))
    return _normalized(xp, rows)


def initial_weights(n_outputs: int, rng: np.random.Generator) -> dict[str, Floats]:
    shapes = {"input": (N_INPUTS, WIDTH)} | {f"layer{n}": (3 * WIDTH, WIDTH) for n in range(len(DILATIONS))}
    shapes |= {"patch": (3 * 8 * N_INPUTS // N_BANDS, SHAPES), "shape": (3 * SHAPES, SHAPES)}
    weights: dict[str, Floats] = {}
    for name, (n_in, n_out) in shapes.items():
        weights[name] = rng.normal(0, n_in**-0.5, (n_in, n_out)).astype(np.float32)
        weights[f"{name}_bias"] = np.zeros(n_out, np.float32)
    weights["local"] = rng.normal(0, (PLACES * SHAPES) ** -0.5, (PLACES * SHAPES, WIDTH)).astype(np.float32)
    weights["output"] = np.zeros((n_outputs, WIDTH), np.float32)
    weights["output_bias"] = np.zeros(n_outputs, np.float32)
    return weights
