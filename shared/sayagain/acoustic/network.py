"""A small time-delay network. One forward function serves JAX, which trains it, and NumPy, which runs it.

Above its input, a step's activations depend only on those an even number of steps away. Training can
therefore skip every other step, and recognition, which skips none, averages the two ways of doing so.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np

from sayagain.arrays import Floats
from sayagain.audio.spectrum import EMPHASIS, N_BANDS
from sayagain.features.frames import FLOOR

WIDTH = 128
DILATIONS = (2, 4, 6)  # with the local layers, each step sees 300 ms to either side
PLACES = N_BANDS // 4 - 1  # of a patch of 8 bands, at a stride of 4
SHAPES = 16  # that the local layers look for in a patch
N_INPUTS = 2 * N_BANDS

NOISE = 0  # the output for a step outside any word
OTHER = 1  # for a step of speech that is no command
FIRST_STATE = 2
TIED_STATES = 2  # of a take's alignment share one output

# A band that the channel lacks is shown as drowned in noise: silence would say that no sound was made there.
_DROWNED = 0.1 * EMPHASIS**0.8


def inputs(power: Floats, noise: Floats, passband: Floats) -> Floats:
    """(n_steps, N_INPUTS): log mel power with the noise's mean taken off, and log power over that mean."""
    lacking = _DROWNED * (1 - passband)
    power, noise = power * passband + lacking, noise * passband + lacking
    level = np.log(np.maximum(power - noise, 0.15 * power) + FLOOR)
    above = np.log((power + FLOOR) / (noise + FLOOR))
    return np.concatenate([(level + 6) * 0.35, (above - 0.5) * 0.6], axis=1)


def _taps(xp: Any, rows: Any, dilation: int) -> Any:
    edge = xp.zeros((dilation, rows.shape[1]), rows.dtype)
    around = xp.concatenate([edge, rows, edge])
    return xp.concatenate([around[: -2 * dilation], rows, around[2 * dilation :]], axis=1)


def windows(steps: Floats, stride: int = 1) -> tuple[Floats, Floats]:
    """Each `stride`-th step with its two neighbours: whole, and as PLACES patches in rows of their own."""
    whole = _taps(np, steps, 1)[::stride]
    fours = (
        whole.reshape(len(whole), -1, PLACES + 1, 4).transpose(0, 2, 1, 3).reshape(len(whole), PLACES + 1, -1)
    )
    return whole, np.concatenate([fours[:, :-1], fours[:, 1:]], axis=2).reshape(len(whole) * PLACES, -1)


def _layer(xp: Any, weights: Mapping[str, Any], name: str, rows: Any) -> Any:
    return xp.maximum(rows @ weights[name] + weights[f"{name}_bias"], 0)


def _normalized(xp: Any, rows: Any) -> Any:
    return rows * (1 / xp.sqrt((rows * rows).sum(axis=1, keepdims=True) * (1 / WIDTH) + 1e-3))


def hidden(xp: Any, weights: Mapping[str, Any], whole: Any, patches: Any, stride: int = 1) -> Any:
    """(n_windows, WIDTH), from which `weights["output"]` and its bias give each state's logit."""
    # Onsets, glides and harmonics look alike at any height, so all places share their weights, and each
    # learns from the others' examples.
    local = _layer(xp, weights, "patch", patches)
    local += _layer(xp, weights, "shape", _taps(xp, local, 2 * PLACES // stride))
    rows = whole @ weights["input"] + local.reshape(len(whole), -1) @ weights["local"]
    rows = xp.maximum(rows + weights["input_bias"], 0)
    for layer, dilation in enumerate(DILATIONS):
        rows += _layer(xp, weights, f"layer{layer}", _taps(xp, _normalized(xp, rows), dilation // stride))
    return _normalized(xp, rows)


def initial_weights(n_outputs: int, rng: np.random.Generator) -> dict[str, Floats]:
    shapes = {"input": (3 * N_INPUTS, WIDTH)} | {
        f"layer{n}": (3 * WIDTH, WIDTH) for n in range(len(DILATIONS))
    }
    shapes |= {"patch": (3 * 8 * N_INPUTS // N_BANDS, SHAPES), "shape": (3 * SHAPES, SHAPES)}
    weights: dict[str, Floats] = {}
    for name, (n_in, n_out) in shapes.items():
        weights[name] = rng.normal(0, n_in**-0.5, (n_in, n_out)).astype(np.float32)
        weights[f"{name}_bias"] = np.zeros(n_out, np.float32)
    weights["local"] = rng.normal(0, (PLACES * SHAPES) ** -0.5, (PLACES * SHAPES, WIDTH)).astype(np.float32)
    weights["output"] = np.zeros((n_outputs, WIDTH), np.float32)
    weights["output_bias"] = np.zeros(n_outputs, np.float32)
    return weights
