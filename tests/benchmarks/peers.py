"""Other recognizers from PyPI. Each is told where the speech lies, which sayagain has to find itself."""

import io
import sys
from collections.abc import Callable, Iterable
from functools import cache
from importlib.util import find_spec, module_from_spec
from typing import NamedTuple

import librosa
import numpy as np
import pocketsphinx
import soundfile
from dtaidistance import dtw_ndim
from hmmlearn.hmm import GaussianHMM

from sayagain.audio.signal import RATE_HZ
from sayagain.audio.wav import to_pcm, to_wav
from sayagain.evaluation.noise import _ACTIVE, _LEAD, FRAME, band_power, in_noise
from tests.support.corpus import Corpus, Speaker, load

# Its __init__ imports the recorder, which needs PyTorch and a sound card.
sys.modules["lwake"] = module_from_spec(find_spec("lwake"))
from lwake import features as local_wake  # noqa: E402

MARGIN_S = 0.1  # round the loud part of a word, for its weak consonants
SPHINX_MARGIN_S = 0.3  # It does better for hearing more of the noise.
PAD_S = 0.55  # of silence on each side for local-wake, whose embedding spans 0.8 s
N_STATES = 10
NOISY_COPIES = 6


class Clip(NamedTuple):
    command: str
    wav: bytes
    speech: tuple[int, int]  # its first sample, and one past its last

    @classmethod
    def of(cls, command: str, take: np.ndarray, mixed: np.ndarray | None = None) -> Clip:
        """A take as recorded, or what `in_noise` made of it."""
        power = band_power(take)
        first, last = np.flatnonzero(power >= _ACTIVE * power.max())[[0, -1]]
        samples, lead = (take, 0) if mixed is None else (mixed, _LEAD)
        return cls(command, to_wav(samples), (lead + FRAME * first, lead + FRAME * (last + 1)))

    def word(self, margin_s: float = MARGIN_S) -> np.ndarray:
        samples, margin = soundfile.read(io.BytesIO(self.wav), dtype="float32")[0], round(margin_s * RATE_HZ)
        return samples[max(0, self.speech[0] - margin) : self.speech[1] + margin]


Peer = Callable[[Clip], str | None]


def taught(speaker: Speaker, count: int) -> list[Clip]:
    return [Clip.of(name, load(path)) for name, paths in speaker.takes.items() for path in paths[:count]]


def tried(speaker: Speaker, snr_db: float | None) -> list[Clip]:
    return [
        Clip.of(command, load(path), None if snr_db is None else samples)
        for (command, path), (_, samples) in zip(speaker.tests(), speaker.clips(snr_db), strict=True)
    ]


@cache
def _filters() -> np.ndarray:
    """librosa would build these anew for every clip."""
    return librosa.filters.mel(sr=RATE_HZ, n_fft=512, n_mels=40)


def _mfcc(clip: Clip) -> np.ndarray:
    """(n_frames, 26): 13 coefficients and their deltas, normalized in mean and variance."""
    power = np.abs(librosa.stft(clip.word(), n_fft=512, hop_length=160, win_length=400)) ** 2
    mfcc = librosa.feature.mfcc(S=librosa.power_to_db(_filters() @ power), n_mfcc=13)
    both = np.vstack([mfcc, librosa.feature.delta(mfcc, mode="nearest")]).T
    return np.ascontiguousarray((both - both.mean(axis=0)) / (both.std(axis=0) + 1e-6), float)


def _embedding(clip: Clip) -> np.ndarray:
    """(n_frames, 96) of unit length, so that a squared distance is twice the cosine distance."""
    rows = local_wake.extract_embedding_features(y=np.pad(clip.word(), round(PAD_S * RATE_HZ))).T
    return np.ascontiguousarray(rows / np.linalg.norm(rows, axis=1, keepdims=True), float)


def _warped(heard: np.ndarray, templates: list[np.ndarray]) -> np.ndarray:
    """The cost of the best path to each template, for the two lengths together."""
    block = (0, 1), (1, len(templates) + 1)
    distances = dtw_ndim.distance_matrix_fast([heard, *templates], block=block, compact=True, parallel=False)
    return np.square(distances) / [len(heard) + len(template) for template in templates]


def dtw(takes: list[Clip], features: Callable[[Clip], np.ndarray] = _mfcc) -> Peer:
    templates = [features(take) for take in takes]
    return lambda clip: takes[_warped(features(clip), templates).argmin()].command


def wake(takes: list[Clip]) -> Peer:
    templates, distance = [_embedding(take).T for take in takes], local_wake.dtw_cosine_normalized_distance

    def recognize(clip: Clip) -> str:
        heard = _embedding(clip).T
        return takes[np.argmin([distance(heard, template) for template in templates])].command

    return recognize


def hmm(speaker: Speaker, count: int) -> Peer:
    """It also learns from copies of the takes in the very noises of the test, as sayagain never does."""
    rng, corpus, models = np.random.default_rng(1), speaker.corpus, {}
    for name, paths in speaker.takes.items():
        clips = []
        for take in map(load, paths[:count]):
            noises = (corpus.noise(rng.choice(corpus.noise_kinds), rng) for _ in range(NOISY_COPIES))
            copies = [in_noise(take, noise, rng.uniform(0, 20), rng) for noise in noises]
            clips += [Clip.of(name, take, mixed) for mixed in (None, *copies)]
        models[name] = _left_to_right([_mfcc(clip) for clip in clips])

    def recognize(clip: Clip) -> str:
        heard = _mfcc(clip)
        return max(models, key=lambda name: models[name].score(heard))

    return recognize


def _left_to_right(words: list[np.ndarray]) -> GaussianHMM:
    """Starts from words cut into equal parts."""
    frames = np.concatenate(words)
    states = np.concatenate([np.arange(len(word)) * N_STATES // len(word) for word in words])
    moves = 0.8 * np.eye(N_STATES) + 0.2 * np.eye(N_STATES, k=1)
    model = GaussianHMM(N_STATES, "diag", params="mct", init_params="", n_iter=6, transmat_prior=1 + moves)
    model.startprob_, model.transmat_ = np.eye(N_STATES)[0], moves / moves.sum(axis=1, keepdims=True)
    model.means_ = np.array([frames[states == state].mean(axis=0) for state in range(N_STATES)])
    model.covars_ = np.array([frames[states == state].var(axis=0) + 0.01 for state in range(N_STATES)])
    return model.fit(frames, [len(word) for word in words])


def sphinx_decoder(commands: Iterable[str]) -> pocketsphinx.Decoder:
    """Its English model, held to a grammar of these commands."""
    decoder = pocketsphinx.Decoder(samprate=RATE_HZ, lm=None, loglevel="FATAL")
    decoder.add_jsgf_string("commands", f"#JSGF V1.0; grammar g; public <c> = {' | '.join(commands)};")
    decoder.activate_search("commands")
    return decoder


def sphinx(commands: Iterable[str]) -> Peer:
    decoder = sphinx_decoder(commands)

    def recognize(clip: Clip) -> str | None:
        decoder.start_utt()
        decoder.process_raw(to_pcm(clip.word(SPHINX_MARGIN_S)), full_utt=True)
        decoder.end_utt()
        return (heard := decoder.hyp()) and heard.hypstr

    return recognize


def sphinx_decode(decoder: pocketsphinx.Decoder, pcm: bytes) -> None:
    """Every 100 ms chunk, in utterances of 5 s."""
    for utterance in np.array_split(np.frombuffer(pcm, "<i2"), len(pcm) // (2 * RATE_HZ * 5)):
        decoder.start_utt()
        for at in range(0, len(utterance), RATE_HZ // 10):
            decoder.process_raw(utterance[at : at + RATE_HZ // 10].tobytes())
        decoder.end_utt()
        decoder.hyp()


def sphinx_listen(decoder: pocketsphinx.Decoder, pcm: bytes) -> None:
    """As its live example does: only what its endpointer takes for speech is decoded."""
    endpointer, decoding = pocketsphinx.Endpointer(sample_rate=RATE_HZ), False
    for at in range(0, len(pcm) - endpointer.frame_bytes + 1, endpointer.frame_bytes):
        if (speech := endpointer.process(pcm[at : at + endpointer.frame_bytes])) is not None:
            if not decoding:
                decoder.start_utt()
            decoder.process_raw(speech)
            if not (decoding := endpointer.in_speech):
                decoder.end_utt()
                decoder.hyp()
    if decoding:
        decoder.end_utt()


@cache
def language_free(corpus: Corpus, name: str, number: int, commands: int, count: int) -> dict[str, Peer]:
    """The peers that learn from takes, taught one speaker's first commands."""
    speaker = corpus.speaker(number, name).only(commands)
    takes = taught(speaker, count)
    return {
        "librosa and dtaidistance, DTW": dtw(takes),
        "hmmlearn, multi-condition HMM": hmm(speaker, count),
        "local-wake": wake(takes),
        "local-wake's embedding, dtaidistance's DTW": dtw(takes, _embedding),
    }
