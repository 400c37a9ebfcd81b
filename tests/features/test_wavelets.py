import numpy as np
import pytest
import pywt
from hypothesis import given
from hypothesis import strategies as st

from sayagain.audio.spectrum import N_FFT
from sayagain.features.wavelets import DEPTH, LONGEST_PHONEME, WAVELET, leaves, phoneme_starts, response


def test_levels_are_octaves():
    assert leaves("levels") == [(7, 0), (7, 1), (6, 1), (5, 1), (4, 1), (3, 1), (2, 1), (1, 1)]


@pytest.mark.parametrize("wavelets", ["levels", "packets"])
def test_the_leaves_share_out_all_of_every_bin(wavelets):
    assert np.sum([response(node) for node in leaves(wavelets)], axis=0) == pytest.approx(1)


@pytest.mark.parametrize("wavelets", ["levels", "packets"])
def test_energies_equal_pywavelets_own_averaged_over_shifts(wavelets):
    frame = np.random.default_rng(0).normal(size=N_FFT)
    shifted = np.array([np.roll(frame, shift) for shift in range(2**DEPTH)])
    tree = pywt.WaveletPacket(shifted, WAVELET, "periodization", maxlevel=DEPTH)
    power = np.abs(np.fft.rfft(frame)) ** 2 / N_FFT * [1, *[2] * (N_FFT // 2 - 1), 1]
    for level, place in leaves(wavelets):
        energy = np.square(tree.get_level(level, "freq")[place].data).sum(axis=1).mean()
        assert power @ response((level, place)) == pytest.approx(energy)


def test_phonemes_start_where_the_energies_change():
    levels = np.repeat([[0.0, 0], [4, 2], [0, 5]], [3, 3, 2], axis=0)
    assert phoneme_starts(levels).tolist() == [0, 2, 3, 5, 6]  # 2 and 5 split a long sound


@given(st.lists(st.floats(-9, 9), min_size=1, max_size=40))
def test_phonemes_cover_the_word_and_none_is_long(values):
    starts = phoneme_starts(np.array(values)[:, None])
    assert starts[0] == 0
    assert set(np.diff(starts, append=len(values))) <= set(range(1, LONGEST_PHONEME + 1))
