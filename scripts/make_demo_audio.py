# /// script
# requires-python = ">=3.11"
# dependencies = ["huggingface-hub", "numpy", "piper-tts", "soundfile", "soxr"]
# ///
"""Synthesize the demo's audio: `uv run scripts/make_demo_audio.py`.

The voice is Piper's en_US-ljspeech-medium, trained on the public-domain LJ Speech data set. The synthesizer
draws random numbers of its own, so each run gives slightly different takes.
"""

from pathlib import Path

import numpy as np
import soundfile
import soxr
from huggingface_hub import hf_hub_download
from piper import PiperVoice, SynthesisConfig

DEMO = Path(__file__).resolve().parents[1] / "shared" / "sayagain" / "demo"
VOICE = "en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx"
COMMANDS = ["autopilot off", "flaps down", "flaps up", "gear down", "gear up", "landing lights"]
OTHER_WORDS = ["coffee please", "good morning", "what a view"]
RATE_HZ = 16_000
ROOM_TONE = 3e-4  # A real microphone never gives digital silence.


def say(voice: PiperVoice, text: str, path: Path, rng: np.random.Generator) -> None:
    """One take, at its own pace, pitch and level, with a moment of room tone at each end."""
    style = SynthesisConfig(length_scale=rng.uniform(0.95, 1.2), noise_scale=0.6, noise_w_scale=0.7)
    (chunk,) = voice.synthesize(f"{text.capitalize()}.", style)
    speech = soxr.resample(chunk.audio_float_array, chunk.sample_rate * rng.uniform(0.97, 1.03), RATE_HZ)
    take = np.pad(speech * rng.uniform(0.25, 0.6), RATE_HZ // 4)
    path.parent.mkdir(parents=True, exist_ok=True)
    soundfile.write(
        path, take + rng.normal(0, ROOM_TONE, len(take)), RATE_HZ, "PCM_16", compression_level=1.0
    )


def main() -> None:
    model, config = (hf_hub_download("rhasspy/piper-voices", name) for name in (VOICE, f"{VOICE}.json"))
    voice, rng = PiperVoice.load(model, config), np.random.default_rng(0)
    for command in COMMANDS:
        for folder, count in (("takes", 5), ("tries", 2)):
            for number in range(1, count + 1):
                say(voice, command, DEMO / folder / command / f"{number}.flac", rng)
    for words in OTHER_WORDS:
        say(voice, words, DEMO / "others" / f"{words}.flac", rng)


if __name__ == "__main__":
    main()
