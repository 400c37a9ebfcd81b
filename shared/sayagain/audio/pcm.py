"""Live PCM becomes `Audio`, piece by piece. How the bytes were cut into chunks changes nothing."""

import numpy as np
import soxr

from sayagain.arrays import Floats
from sayagain.audio.channels import mix_weights, scatter, speech_channels
from sayagain.audio.signal import RATE_HZ, Audio, PcmFormat

_MIX_STEP_S = 0.02  # How often the channels are weighed again. It is also the delay that this adds.
_MIX_MEMORY = 0.99  # A step: about two seconds, so that the weights outlast a word.


class PcmDecoder:
    """One stream's state. It can be fed again after `flush`."""

    def __init__(self, pcm: PcmFormat) -> None:
        self.pcm = pcm
        self._speech = speech_channels(pcm.channels, pcm.noise_channel)
        self._step = round(_MIX_STEP_S * pcm.rate_hz) if len(self._speech) > 1 else 1
        self._covariance = np.zeros((len(self._speech),) * 2)
        self._weights: Floats = np.ones(len(self._speech), np.float32)
        self._pending = b""
        outputs = 1 if pcm.noise_channel is None else 2
        self._resampler = (
            None if pcm.rate_hz == RATE_HZ else soxr.ResampleStream(pcm.rate_hz, RATE_HZ, outputs)
        )

    def feed(self, chunk: bytes) -> Audio:
        """The audio that is now complete. A chunk may end in the middle of a sample."""
        return self._decode(self._pending + chunk, self._step, last=False)

    def flush(self) -> Audio:
        """All that was held back."""
        return self._decode(self._pending, 1, last=True)

    def _decode(self, data: bytes, step: int, *, last: bool) -> Audio:
        whole = len(data) - len(data) % (2 * self.pcm.channels * step)
        self._pending = data[whole:]
        samples = np.frombuffer(data, "<i2", whole // 2).reshape(-1, self.pcm.channels) * np.float32(2**-15)
        if self.pcm.channels > 1:
            noise = [] if self.pcm.noise_channel is None else [samples[:, self.pcm.noise_channel]]
            samples = np.stack([self._mix(samples[:, self._speech]), *noise], axis=1)
        if self._resampler is not None:
            samples = self._resampler.resample_chunk(samples, last=last)
            if last:
                self._resampler.clear()
        speech, *reference = np.ascontiguousarray(samples.T)
        return Audio(speech, min(self.pcm.rate_hz, RATE_HZ) // 2, reference[0] if reference else None)

    def _mix(self, samples: Floats) -> Floats:
        if samples.shape[1] == 1:
            return samples[:, 0]
        mono = np.empty(len(samples), np.float32)
        for start in range(0, len(samples), self._step):
            block = samples[start : start + self._step]
            self._covariance = _MIX_MEMORY * self._covariance + scatter(block)
            weights = mix_weights(self._covariance)
            # When another channel becomes the loudest, the waveform must not turn over.
            self._weights = -weights if weights @ self._weights < 0 else weights
            mono[start : start + self._step] = (block * self._weights).sum(axis=1)
        return mono
