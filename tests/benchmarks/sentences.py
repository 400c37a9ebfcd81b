"""Sentences: CPU beside PocketSphinx, how soon a live one is answered, and how cost grows with a grammar."""

import json
import time

import numpy as np
from msgspec.structs import replace

from sayagain.audio.decode import decode
from sayagain.audio.signal import RATE_HZ, Audio
from sayagain.audio.wav import to_pcm
from sayagain.endpoint.live import Segmenter
from sayagain.engine import Engine
from sayagain.evaluation.noise import _ACTIVE, FRAME, band_power, in_noise
from sayagain.grammar import Graph, compile_grammar
from sayagain.model import Model
from sayagain.sentences.lexicon import word_class
from sayagain.settings import HybridSettings, Settings
from sayagain.training import train
from sayagain.vocabulary.folder import scan_folder
from sayagain.voters.table import CORE_VOTERS
from tests.benchmarks.bench import LOW_EFFORT, Bench, cpu_ms, table
from tests.support.corpus import load

SNRS_DB = (None, 12, 6)


def run(bench: Bench) -> None:
    folder, takes = bench.corpus.root / "sentences" / "grid", {}
    taught = scan_folder(folder / "teach")
    for take in taught:
        takes.setdefault(take.command, []).append(decode(take.audio))
    settings = Settings(voters=CORE_VOTERS, hybrid=HybridSettings(min(LOW_EFFORT, bench.sizes.effort)))
    model = train("grid", "", takes, settings, sentences=taught.sentences, thorough=True)
    labels = json.loads((folder / "labels.json").read_text())
    files = [folder / "try" / name for name, label in labels.items() if label][-2 * bench.sizes.repeats :]
    sets = {
        snr_db: [_clip(bench, load(path), snr_db, n) for n, path in enumerate(files)] for snr_db in SNRS_DB
    }
    _cpu(Engine(model), compile_grammar(taught.sentences), sets)
    _live(Engine(model), sets)
    _growth(model, [samples for samples, _ in sets[12]])


def _clip(bench: Bench, speech: np.ndarray, snr_db: int | None, number: int) -> tuple[np.ndarray, float]:
    """A sentence with 2.5 s after it, and the time at which its speech ends."""
    rng, kinds, power = np.random.default_rng(number), bench.corpus.noise_kinds, band_power(speech)
    noise = bench.corpus.noise(kinds[number % len(kinds)], rng)
    mixed = in_noise(np.pad(speech, (0, round(2.2 * RATE_HZ))), noise, snr_db or 60, rng)
    return mixed, 0.6 + (np.flatnonzero(power >= _ACTIVE * power.max())[-1] + 1) * FRAME / RATE_HZ


def _column(snr_db: int | None) -> str:
    return "clean" if snr_db is None else f"{snr_db} dB"


def _cpu(engine: Engine, graph: Graph, sets: dict) -> None:
    from tests.benchmarks.peers import sphinx_decoder

    sphinx = sphinx_decoder([" ".join(f"({' | '.join(arcs)})" for arcs in graph.arcs if arcs)])

    def decode_with_sphinx(samples: np.ndarray) -> None:
        sphinx.start_utt()
        sphinx.process_raw(to_pcm(samples), full_utt=True)
        sphinx.end_utt()
        sphinx.hyp()

    contenders = {
        "sayagain": lambda samples: engine.recognize(Audio(samples)),
        "PocketSphinx": decode_with_sphinx,
    }
    rows = []
    for snr_db, clips in sets.items():
        ours, theirs = cpu_ms(
            contenders, [samples[RATE_HZ // 2 :][: 3 * RATE_HZ] for samples, _ in clips]
        ).values()
        rows.append((_column(snr_db), ours, theirs, ours / theirs))
    table("CPU ms for a GRID sentence in a 3 s clip", ("", *contenders, "ratio"), rows)


def _live(engine: Engine, sets: dict) -> None:
    rows = []
    for snr_db, clips in sets.items():
        delays_ms = []
        for samples, end_s in clips:
            segmenter = Segmenter(engine.manifest.endpoint)
            segmenter.patience = engine.patience
            for utterance in segmenter.feed(Audio(samples)) + segmenter.flush():
                if (utterance.heard.emitted_s or 0) > end_s - 0.2:
                    started = time.process_time()
                    engine.judge(utterance)
                    delays_ms.append(
                        1000 * (utterance.heard.emitted_s - end_s + time.process_time() - started)
                    )
                    break
        rows.append((_column(snr_db), *np.percentile(delays_ms, [50, 90])))
    table(
        "Ms from a live sentence's end to its result, CPU included", ("", "median", "90th percentile"), rows
    )


def _growth(model: Model, clips: list[np.ndarray]) -> None:
    """A hundred words is the usual size. GRID's recorded words stand in for them, under new names."""
    hmm, arrays = model.manifest.parts["hmm"], model.arrays["hmm"]
    engines, compile_s = {}, {}
    for n_words in (100, 1000):
        words = [f"w{number}" for number in range(n_words)]
        intents = {"pair": {"data": [{"sentences": ["{w:first} {w:second}"]}]}}
        text = json.dumps({"language": "en", "intents": intents, "lists": {"w": {"values": words}}})
        started = time.process_time()
        compile_grammar.__wrapped__(text)
        compile_s[n_words] = time.process_time() - started
        sizes = np.resize(arrays["sizes"], n_words)
        states = np.arange(sizes.sum()) % len(arrays["means"])
        own = {"sizes": sizes, "means": arrays["means"][states], "moves": arrays["moves"][:, states]}
        part = replace(hmm, classes=tuple(map(word_class, words)))
        manifest = replace(model.manifest, sentences=text, commands=("pair",), parts={"hmm": part})
        engines[n_words] = Engine(Model(manifest, {"hmm": arrays | own})).recognize
    spent = cpu_ms(engines, [Audio(samples[: 3 * RATE_HZ]) for samples in clips[:10]])
    rows = [(n, f"{n * n:,}", 1000 * compile_s[n], spent[n]) for n in engines]
    rows.append(
        ("ratio", 100, *(large / small for small, large in zip(rows[0][2:], rows[1][2:], strict=True)))
    )
    table("A growing grammar", ("words", "sentences", "ms to compile", "ms to recognize with the HMM"), rows)
