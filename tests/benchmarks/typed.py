"""Typed commands and the encoder: what they cost beside their models' own packages, and what takes add."""

import json
import os
import time
from functools import partial
from itertools import product
from pathlib import Path

import numpy as np
from huggingface_hub import hf_hub_download

from sayagain.audio.decode import decode
from sayagain.audio.signal import RATE_HZ
from sayagain.audio.wav import to_wav
from sayagain.pretrained import fetch, shelf
from sayagain.pretrained.catalog import ENGLISH, MULTILINGUAL
from sayagain.pretrained.decoder import ROOT
from sayagain.pretrained.transcriber import Transcriber
from tests.benchmarks.bench import LOW_EFFORT, Bench, cpu_ms, table
from tests.support.corpus import load
from tests.support.takes import quiet_home, try_file
from tests.support.tools import sayagain, user_env

TAKES = (0, 1, 3)
SNRS_DB = (None, 6)


def cost(bench: Bench) -> None:
    from moonshine_onnx import MoonshineOnnxModel

    fetch.ensure(ENGLISH)
    coffee, env = bench.corpus.root / "sentences/coffee", user_env(bench.folder / "typed")
    started, started_cpu = time.monotonic(), _children_cpu_s()
    for args in (("enroll", coffee / "teach"), ("recognize", try_file("gear up"))):
        done = sayagain(*args, "--vocab", "coffee", env=env)
        assert done.returncode == 0, done.stderr
    ready = [time.monotonic() - started, _children_cpu_s() - started_cpu]
    table(
        "From `enroll` of the coffee grammar to its first result, in two new processes.",
        ["s", "CPU, s"],
        [ready],
    )

    files = [
        hf_hub_download(ENGLISH.repository, file.path, revision=ENGLISH.revision) for file in ENGLISH.files
    ]
    theirs, home = MoonshineOnnxModel(Path(files[0]).parent, "base"), quiet_home(bench.folder / "typed")
    orders = [coffee / "try" / name for name in json.loads((coffee / "labels.json").read_text())]
    spent = cpu_ms(
        {
            "sayagain": partial(home.recognize, "coffee"),
            "moonshine": lambda order: theirs.generate(load(order)[None]),
        },
        orders[-bench.sizes.repeats :],
    )
    _compared("A coffee order, beside free transcription by `useful-moonshine-onnx`.", spent)


def multi_speaker(bench: Bench) -> None:
    """The peer does what Whisper's own package does: it pads the clip to 30 s, and decodes greedily."""
    fetch.ensure(MULTILINGUAL)
    speakers = [speaker.only(bench.sizes.usual.commands) for speaker in bench.corpus.speakers()[:6]]
    home = quiet_home(bench.folder / "multi")
    home.configure("multi", {"hybrid": {"effort": LOW_EFFORT}})
    home.enroll("multi", [take for speaker in speakers for take in speaker.new_takes(2)])
    assert "encoder" in home.store.model("multi").manifest.parts
    whisper = Transcriber(shelf.load(MULTILINGUAL.key).arrays)

    def transcribe(wav: bytes) -> None:
        samples, prompt = decode(wav).samples, whisper.prompt("ar")
        tree = whisper.tree(whisper.encode(np.pad(samples, (0, 30 * RATE_HZ - len(samples)))))
        log_probs, _ = tree.grow(prompt, range(ROOT, len(prompt) - 1))
        while (token := int(log_probs[-1].argmax())) != whisper.end and len(tree) < 20:
            log_probs, _ = tree.grow([token], [len(tree) - 1])

    contenders = {"sayagain": partial(home.recognize, "multi"), "whisper-base": transcribe}
    spent = cpu_ms(contenders, bench.clips(2, max(2, bench.sizes.repeats // 4)))
    _compared(
        "A 2 s clip, with six speakers' takes and the encoder, beside transcription by whisper-base.", spent
    )


def with_takes(bench: Bench) -> None:
    """Half of the typed digits get takes, so the table also shows what that does to the others."""
    teacher, stranger = (one.only(bench.sizes.small.commands) for one in bench.corpus.speakers("digits")[-2:])
    taught, home, rows = teacher.commands[::2], quiet_home(bench.folder / "mixed"), []
    groups = teacher.only(taught), teacher.only(teacher.commands[1::2]), stranger.only(taught)
    step = max(1, len(groups[0].tests()) // bench.sizes.repeats)
    for count in TAKES:
        home.configure(vocab := f"takes-{count}", {"hybrid": {"effort": bench.sizes.effort}})
        home.add_commands(vocab, teacher.commands)
        if count:
            home.enroll(vocab, teacher.only(taught).new_takes(count))
        rows.append([count])
        for group, snr_db in product(groups, SNRS_DB):
            clips = list(group.clips(snr_db))[::step]
            heard = [(home.recognize(vocab, to_wav(samples)).command, said) for said, samples in clips]
            right, wrong = np.mean([(one == said, one not in (said, None)) for one, said in heard], axis=0)
            rows[-1].append(f"{100 * right:.1f} ({100 * wrong:.1f})")
    kinds = product(("recorded words", "other words", "recorded words, another voice"), ("clean", "6 dB"))
    table("Typed digits, in percent accepted and right (and wrong).", ["takes", *map(", ".join, kinds)], rows)


def _compared(caption: str, spent: dict[str, float]) -> None:
    ours, theirs = spent.values()
    table(
        caption, [*(f"{name}, CPU ms" for name in spent), "ratio"], [[ours, theirs, f"{ours / theirs:.3f}"]]
    )


def _children_cpu_s() -> float:
    return os.times().children_user + os.times().children_system
