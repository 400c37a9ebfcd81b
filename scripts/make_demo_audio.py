# /// script
# requires-python = ">=3.14"
# dependencies = ["huggingface-hub", "numpy", "piper-tts", "soundfile", "soxr"]
# ///
"""Synthesize the demo's audio: `uv run scripts/make_demo_audio.py`.

The voice is Piper's en_US-ljspeech-medium, trained on the public-domain LJ Speech data set. The synthesizer
draws random numbers of its own, so each run gives slightly different takes. Only missing files are made.
"""

from pathlib import Path

import numpy as np
import soundfile
import soxr
from huggingface_hub import hf_hub_download
from piper_tts import PiperVoice, SynthesisConfig

DEMO = Path(__file__).resolve().parents[1] / "shared" / "sayagain" / "demo"
VOICE = "en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx"
COMMANDS = ["autopilot off", "flaps down", "flaps up", "gear down", "gear up", "landing lights"]
OTHER_WORDS = ["coffee please", "good morning", "what a view"]
DIGITS = ["zero", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine"]
HEADINGS = [
    "968",
    "173",
    "054",
    "249",
    "623",
    "708",
    "518",
    "352",
    "416",
    "097",
    "863",
    "072",
    "956",
    "471",
    "481",
    "392",
    "055",
]  # Each digit five times.
OTHER_HEADINGS = ["270", "095", "183", "27"]  # The last breaks off.
LEVELS = 2048  # Twelve bits keep the package small, and lie below the room tone.
RATE_HZ = 16_000
ROOM_TONE = 3e-4  # A real microphone never gives digital silence.


def say(voice: PiperVoice, text: str, path: Path, rng: np.random.Generator) -> None:
    """One take, at its own pace, pitch and level, with a moment of room tone at each end."""
    if path.exists():
        return
    style = SynthesisConfig(length_scale=rng.uniform(0.95, 1.2), noise_scale=0.6, noise_w_scale=0.7)
    (chunk,) = voice.synthesize(f"{text.capitalize()}.", style)
    speech = soxr.resample(chunk.audio_float_array, chunk.sample_rate * rng.uniform(0.97, 1.03), RATE_HZ)
    take = np.pad(speech * rng.uniform(0.25, 0.6), RATE_HZ // 4)
    path.parent.mkdir(parents=True, exist_ok=True)
    take = np.round((take + rng.normal(0, ROOM_TONE, len(take))) * LEVELS) * (32768 // LEVELS)
    soundfile.write(path, take.astype(np.int16), RATE_HZ, "PCM_16", compression_level=1.0)


def main() -> None:
    model, config = (hf_hub_download("rhasspy/piper-voices", name) for name in (VOICE, f"{VOICE}.json"))
    voice, rng = PiperVoice.load(model, config), np.random.default_rng(0)
    for command in COMMANDS:
        for folder, count in (("takes", 5), ("tries", 2)):
            for number in range(1, count + 1):
                say(voice, command, DEMO / folder / command / f"{number}.flac", rng)
    for words in OTHER_WORDS:
        say(voice, words, DEMO / "others" / f"{words}.flac", rng)
    taught = [f"{heading:03}" for heading in HEADINGS]
    for heading in taught + OTHER_HEADINGS:
        words = " ".join(["heading", *(DIGITS[int(digit)] for digit in heading)])
        name = f"sentences/{words}/1.flac" if heading in taught else f"headings/{words}.flac"
        say(voice, words, DEMO / name, rng)


if __name__ == "__main__":
    main()
