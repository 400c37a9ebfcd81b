"""A small cockpit vocabulary to try sayagain on. It is synthetic, so it says nothing about accuracy.

scripts/make_demo_audio.py made it with Piper's en_US-ljspeech-medium voice, which was trained on LJ Speech
(read by Linda Johnson, compiled by Keith Ito, public domain).
"""

from pathlib import Path

TAKES = Path(__file__).parent / "takes"  # COMMAND/N.flac, to enroll
TRIES = Path(__file__).parent / "tries"  # COMMAND/N.flac, other takes of the same commands
OTHERS = Path(__file__).parent / "others"  # WORDS.flac, which are not commands
SENTENCES = Path(__file__).parent / "sentences"  # sentences.yaml and SENTENCE/1.flac, to enroll
HEADINGS = Path(__file__).parent / "headings"  # SENTENCE.flac, which were not enrolled; one breaks off
