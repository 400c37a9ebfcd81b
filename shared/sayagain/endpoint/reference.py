"""A second microphone, far from the mouth, hears the noise during the utterance."""

import numpy as np

from sayagain.arrays import Floats, Ints
from sayagain.audio.signal import RATE_HZ
from sayagain.audio.spectrum import CENTRE_HZ, STEP, WINDOW, mel_power

SMOOTHING_BANDS = 3


def as_heard(reference: Floats, mel: Floats, quiet: Ints, speech: tuple[int, int]) -> Floats | None:
    """The reference during the speech, at the level and colour that the noise has in the first microphone.

    `mel` is the first microphone's, and the two are compared in its `quiet` steps. None if the reference is
    silent there, as when it is unplugged.
    """
    own = mel_power(reference, STEP)[quiet, : mel.shape[1]].mean(axis=0)
    if not own.all():
        return None
    ratio = np.pad(np.log((mel[quiet].mean(axis=0) + 1e-20) / own), SMOOTHING_BANDS // 2, "edge")
    ratio = np.convolve(ratio, np.ones(SMOOTHING_BANDS) / SMOOTHING_BANDS, "valid")
    during = reference[speech[0] * STEP : (speech[1] - 1) * STEP + WINDOW]
    size = 1 << len(during).bit_length()
    gain = np.exp(np.interp(np.fft.rfftfreq(size, 1 / RATE_HZ), CENTRE_HZ[: len(ratio)], ratio) / 2)
    return np.fft.irfft(np.fft.rfft(during, size) * gain)[: len(during)].astype(np.float32)
