"""Endpoints in a push-to-talk clip, which holds one utterance and can be read as a whole."""

import numpy as np

from sayagain.audio.signal import Audio
from sayagain.audio.spectrum import STEP, STEP_S, mel_power
from sayagain.endpoint import health
from sayagain.endpoint.scene import MIN_CONTRAST, MIN_STEPS, WORD_GAP_STEPS, Scene, longest_steps
from sayagain.endpoint.utterance import EndpointConfig, Heard, Utterance
from sayagain.result import Reason

CLEAR_CONTRAST = 3.0
WORDS_CONTRAST = 2.2  # with less, another word cannot be told from a burst of the noise
DRAWN_OUT = 0.85  # of the longest command: speech that lasts longer may have a talker's in it
LONGEST_PAUSE_STEPS = 42  # inside one command


def cut(audio: Audio, endpoint: EndpointConfig) -> Utterance:
    mel = mel_power(audio.samples, STEP)
    scene = Scene(audio, mel, endpoint)
    if scene.silent:
        return Utterance.empty(Heard(problem="no_speech", warnings=health.check(audio.samples)))

    gain, contrast = scene.speech_gain()
    clear = contrast > CLEAR_CONTRAST
    start, end = scene.speech(gain, LONGEST_PAUSE_STEPS * clear)
    problem: Reason | None = "no_speech" if contrast < MIN_CONTRAST or start == end else None
    if end - start < MIN_STEPS:
        start, end = max(0, start - MIN_STEPS), min(len(mel), end + MIN_STEPS) if end else len(mel)
    limit = longest_steps(endpoint)
    if end - start > limit:
        # Noise can draw a run out; only speech that stands clear of it is known to be too long.
        problem = problem or ("too_long" if clear else None)
        start += int(np.convolve(gain[start:end], np.ones(limit), "valid").argmax())
        end = start + limit
    # The less the speech stands out, the more of it may lie outside the run.
    margin = int(np.interp(contrast, [2.5, 4.0, 6.0], [50, 20, 10]))
    margin = WORD_GAP_STEPS if endpoint.connected else margin
    # Words further off are no part of the command, but the vote must hear of them.
    first, last = scene.speech(gain, len(mel)) if contrast > WORDS_CONTRAST and not problem else (start, end)
    spoken = np.zeros(len(mel), bool)
    spoken[first:last] = gain[first:last] > 0
    span = max(0, min(first, start) - margin), min(len(mel), max(last, end) + margin)
    drawn_out = not endpoint.connected and (last - first) * STEP_S > DRAWN_OUT * endpoint.longest_s
    return scene.utterance((start, end), span, Heard(problem=problem), spoken, drawn_out=drawn_out)
