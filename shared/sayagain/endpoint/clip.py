"""Endpoints in a push-to-talk clip, which holds one utterance and can be read as a whole."""

import numpy as np

from sayagain.audio.signal import Audio
from sayagain.audio.spectrum import STEP, mel_power
from sayagain.endpoint import health
from sayagain.endpoint.salience import best_run
from sayagain.endpoint.scene import MIN_CONTRAST, MIN_STEPS, Scene, longest_steps
from sayagain.endpoint.utterance import EndpointConfig, Heard, Utterance
from sayagain.result import Reason

CLEAR_CONTRAST = 3.0


def cut(audio: Audio, endpoint: EndpointConfig) -> Utterance:
    mel = mel_power(audio.samples, STEP)
    scene = Scene(audio, mel, endpoint)
    if scene.silent:
        return Utterance.empty(Heard(problem="no_speech", warnings=health.check(audio.samples)))

    gain, contrast = scene.speech_gain()
    start, end = best_run(gain)
    problem: Reason | None = "no_speech" if contrast < MIN_CONTRAST or start == end else None
    if end - start < MIN_STEPS:
        start, end = max(0, start - MIN_STEPS), min(len(mel), end + MIN_STEPS) if end else len(mel)
    limit = longest_steps(endpoint)
    if end - start > limit:
        # Noise can draw a run out; only speech that stands clear of it is known to be too long.
        problem = problem or ("too_long" if contrast > CLEAR_CONTRAST else None)
        start += int(np.convolve(gain[start:end], np.ones(limit), "valid").argmax())
        end = start + limit
    # The less the speech stands out, the more of it may lie outside the run.
    margin = int(np.interp(contrast, [2.5, 4.0, 6.0], [50, 20, 10]))
    span = max(0, start - margin), min(len(mel), end + margin)
    return scene.utterance((start, end), span, Heard(problem=problem))
