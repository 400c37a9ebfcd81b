"""Several channels become one that holds the speech, and perhaps one that holds only the noise."""

import numpy as np

from sayagain.arrays import Floats
from sayagain.errors import SayagainError


def speech_channels(channels: int, noise_channel: int | None) -> list[int]:
    """Every channel but the noise reference."""
    if noise_channel is not None and not (channels > 1 and 0 <= noise_channel < channels):
        raise SayagainError(
            "bad_channel",
            f"channel {noise_channel} cannot be the noise reference of audio with {channels} channel(s): "
            "channels count from 0, and another must hold the speech",
        )
    return [channel for channel in range(channels) if channel != noise_channel]


def scatter(samples: Floats) -> Floats:
    """The (n_channels, n_channels) unnormalized covariance of (n_samples, n_channels) samples."""
    rows = np.array(samples.T, dtype=np.float64, order="C")
    rows -= rows.mean(axis=1, keepdims=True)
    products: Floats = rows @ rows.T
    return products


def mix_weights(covariance: Floats) -> Floats:
    """Weigh each channel by its covariance with the loudest one.

    Equal channels are averaged, a dead one is left out and an inverted one is turned over, where a plain
    average would halve the speech or cancel it.
    """
    row = covariance[np.argmax(np.diag(covariance))]
    total = np.abs(row).sum()
    weights: Floats = row / total if total else np.full(len(row), 1 / len(row))
    return weights.astype(np.float32)
