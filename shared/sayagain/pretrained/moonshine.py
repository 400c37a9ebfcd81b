"""Moonshine's encoder (Jeffries et al., 2024), which reads the samples themselves."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from sayagain.arrays import Arrays, Floats
from sayagain.pretrained.layers import Layers, floats, gelu
from sayagain.pretrained.runtime import Program, op

WINDOW, HOP = 127, 64
STEP = HOP * 3 * 2  # samples from one row of the output to the next


class Encoder:
    """Gives what the decoder attends to."""

    def __init__(self, weights: Arrays) -> None:
        layers = Layers(weights)
        windows, positions = floats(-1, WINDOW), floats(-1, 1)
        x = layers.norm(op.tanh(layers.linear(windows, "front.0")), "front.norm", axes=(0, 1))
        x = gelu(layers.convolution(x, "front.1", size=7, stride=3))
        x = gelu(layers.convolution(x, "front.2", size=3, stride=2))
        x = layers.encoder(x, layers.rotation(positions))
        self._program = Program([windows, positions], layers.memory(x))

    def __call__(self, samples: Floats) -> tuple[Floats, ...]:
        windows = np.ascontiguousarray(sliding_window_view(samples, WINDOW)[::HOP], np.float32)
        n_rows = ((len(windows) - 7) // 3 + 1 - 3) // 2 + 1
        return self._program(windows, np.arange(n_rows, dtype=np.float32)[:, None])
