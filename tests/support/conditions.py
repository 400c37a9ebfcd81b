"""Ways in which a command is heard otherwise than it was taught. Each takes samples and a generator."""

import av
import numpy as np
import soxr
from scipy import signal

from sayagain.audio.signal import RATE_HZ
from sayagain.evaluation.noise import FRAME, band_power, speech_power


def span(samples):
    """From the first sample of speech to the last."""
    power = band_power(samples)
    active = np.flatnonzero(power >= power.max() * 10**-2.5)
    return slice(FRAME * active[0], FRAME * (active[-1] + 1))


def paced(samples, pace):
    """Faster or slower at the same pitch, by FFmpeg's atempo."""
    graph = av.filter.Graph()
    source = graph.add_abuffer(sample_rate=RATE_HZ, format="flt", layout="mono")
    graph.link_nodes(source, graph.add("atempo", str(pace)), graph.add("abuffersink")).configure()
    frame = av.AudioFrame.from_ndarray(np.float32(samples)[None], format="flt", layout="mono")
    frame.sample_rate = RATE_HZ
    graph.push(frame)
    graph.push(None)
    pieces = []
    while True:
        try:
            pieces.append(graph.pull().to_ndarray()[0])
        except EOFError:
            return np.concatenate(pieces)


def coloured(samples, corners_hz, gains_db):
    taps = signal.firwin2(
        129, [0, *corners_hz, RATE_HZ / 2], 10 ** (np.pad(gains_db, 1, "edge") / 20), fs=RATE_HZ
    )
    return signal.fftconvolve(samples, taps, "same")


def room(samples, rng):
    """Reverberation of 0.3 to 0.8 s, with 0.3 to 2 times the power of the direct sound."""
    time_s = np.arange(RATE_HZ // 2) / RATE_HZ
    tail = rng.standard_normal(len(time_s)) * 10 ** (-3 * time_s / rng.uniform(0.3, 0.8)) * (time_s > 0.004)
    response = tail * np.sqrt(rng.uniform(0.3, 2) / np.square(tail).sum())
    response[0] = 1
    return signal.fftconvolve(samples, response)[: len(samples) + RATE_HZ // 4]


def hurried(samples, rng):
    return paced(samples, rng.uniform(1.15, 1.45))


def drawled(samples, rng):
    return paced(samples, rng.uniform(0.65, 0.85))


def shouted(samples, rng):
    higher = soxr.resample(samples, rng.uniform(1.03, 1.1) * RATE_HZ, RATE_HZ)
    return coloured(
        paced(higher, rng.uniform(0.75, 0.95)), [400, 1800, 5000], np.array([0, 1, 0.7]) * rng.uniform(5, 12)
    )


def other_microphone(samples, rng):
    return coloured(samples, [150, 400, 1000, 2500, 6000], rng.normal(0, 5, 5))


def headset(samples, rng):
    """A telephone's band, in a file at the full rate."""
    edges_hz = rng.uniform(200, 320), rng.uniform(3300, 3800)
    return signal.sosfilt(signal.ellip(8, 0.5, 70, edges_hz, "bandpass", fs=RATE_HZ, output="sos"), samples)


def overdriven(samples, rng, over_db=20):
    return np.clip(samples * 10 ** (over_db / 20) / np.abs(samples).max(), -1, 1)


def clicked(samples, rng):
    """A key goes down before the speech, and comes up after it."""
    out, speech, size = samples.copy(), span(samples), RATE_HZ // 50
    for at in (speech.start - rng.integers(3, 20) * size, speech.stop + rng.integers(3, 12) * size):
        click = (
            rng.uniform(-1, 1, size) * np.exp(-np.arange(size) / rng.uniform(30, 100)) * np.abs(samples).max()
        )
        out[np.clip(at, 0, len(out) - size) :][:size] += click
    return out


def joined(first, second, gap_s, second_db=0.0):
    """Two words, cut to their speech, with this much silence between."""
    one, other = (word[span(word)] / np.sqrt(speech_power(word)) for word in (first, second))
    one, other = (word * signal.windows.tukey(len(word), 200 / len(word)) for word in (one, other))
    silence = np.zeros(round(gap_s * RATE_HZ))
    return (0.04 * np.concatenate([one, silence, other * 10 ** (second_db / 20)])).astype(np.float32)


OF_THE_SPEECH = {"room": room, "fast": hurried, "slow": drawled, "shouted": shouted}
"""These come before the noise is added, and those below after."""
OF_THE_CHANNEL = {
    "microphone": other_microphone,
    "headset": headset,
    "clipped": overdriven,
    "clicks": clicked,
}
