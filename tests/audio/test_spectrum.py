import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import fft, signal

from sayagain.audio import spectrum
from sayagain.audio.signal import RATE_HZ
from sayagain.audio.spectrum import FILTERS, HOP, N_FFT, VOICE_BAND, WINDOW, mel_power
from sayagain.features.cepstrum import N_CEPSTRA, N_DELTAS, TO_MFCC, log_steps
from sayagain.features.frames import FLOOR


def hiss(length, seed=0):
    return np.random.default_rng(seed).normal(0, 0.1, length).astype(np.float32)


def test_a_tone_lands_in_its_band_at_its_power():
    mel = mel_power(0.2 * np.sin(2 * np.pi * 1000 * np.arange(4000) / RATE_HZ))
    assert spectrum.CENTRE_HZ[mel.mean(axis=0).argmax()] == pytest.approx(1000, abs=45)
    assert mel @ VOICE_BAND == pytest.approx(0.2**2 / 2, rel=0.02)


def test_mfcc_equal_those_made_with_scipy():
    samples, window = hiss(WINDOW + 19 * HOP), signal.windows.hann(WINDOW + 2)[1:-1]
    emphasized = signal.lfilter([1, -spectrum.PRE_EMPHASIS], 1, samples)
    _, _, density = signal.spectrogram(
        emphasized, 1, window, noverlap=WINDOW - HOP, nfft=N_FFT, detrend=False
    )
    mel = (FILTERS @ density).T / N_FFT
    cepstra = fft.dct(np.log(mel.reshape(10, 2, -1).mean(axis=1) + FLOOR), norm="ortho")
    ours = log_steps(mel_power(samples)) @ TO_MFCC
    assert ours[:, :N_CEPSTRA] == pytest.approx(cepstra[:, :N_CEPSTRA], abs=2e-3)
    assert ours[1:-1, N_CEPSTRA:] == pytest.approx((cepstra[2:] - cepstra[:-2])[:, :N_DELTAS], abs=2e-3)


@given(st.integers(0, 6000), st.integers(0, 30))
def test_a_frame_is_the_same_to_the_bit_wherever_the_audio_starts(length, skipped):
    samples = hiss(length)
    assert np.array_equal(mel_power(samples)[skipped:], mel_power(samples[skipped * HOP :]))


@given(st.floats(-0.5, 0.5))
def test_a_dc_offset_changes_nothing(offset):
    assert mel_power(hiss(900) + offset) == pytest.approx(mel_power(hiss(900)), rel=1e-2)
    assert mel_power(np.full(900, offset)).max() < 1e-18
