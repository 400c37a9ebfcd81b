"""The benchmarks run at tiny sizes, and the page's way to a corpus works."""

import os
import re
import subprocess
import sys

import pytest

from tests.support.corpus import Corpus
from tests.support.pages import block, run_block
from tests.support.tools import ROOT

PAGE = "docs/benchmarks.md"


def bench(*args):
    command = [sys.executable, "-m", "tests.benchmarks", *map(str, args)]
    return subprocess.run(command, cwd=ROOT, capture_output=True, text=True)


def sections_with_figures(output):
    parts = re.split(r"^### (\w+)$", output, flags=re.MULTILINE)
    return [name for name, text in zip(parts[1::2], parts[2::2], strict=True) if re.search(r"\d\.\d", text)]


def test_the_pages_sections_run_without_the_peers(corpus):
    args = re.search(r'ARGS="(.*)"', block(PAGE, "make bench"))[1].split()
    done = bench(corpus.root, *args)
    assert done.returncode == 0, done.stderr
    assert sections_with_figures(done.stdout) == args[1:]


@pytest.mark.soak
def test_make_runs_every_section_on_the_page(corpus):
    listed = re.findall(r"^\| `(\w+)` \|", (ROOT / PAGE).read_text(), re.MULTILINE)
    command = block(PAGE, "make bench").replace("=corpus", f"='{corpus.root}'")
    output = run_block(re.sub(r'ARGS=".*"', "ARGS=--smoke", command), cwd=ROOT, env=dict(os.environ))
    assert [*sections_with_figures(output), "trials", "papers"] == listed


def test_the_page_arranges_the_data_sets_as_a_corpus(tmp_path):
    arabic = "arabic-speech-commands-dataset"
    for name in (
        *(f"{arabic}/dataset/zoom in/{who:08}_NO_{take:02}.wav" for who in (1, 12, 13) for take in (1, 10)),
        f"{arabic}/background_noise/boiler.wav",
        *(f"free-spoken-digit-dataset/recordings/7_jackson_{take}.wav" for take in (0, 2, 10, 20)),
        "ESC-50/audio/a.wav",
        "ESC-50/meta/esc50.csv",
    ):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(name)
    (tmp_path / "ESC-50/meta/esc50.csv").write_text("filename,category\na.wav,helicopter\nb.wav,dog\n")
    run_block(block(PAGE, "shutil", "python"), "python", cwd=tmp_path, env={})

    corpus = Corpus(tmp_path / "corpus")
    assert [len(speaker.takes["zoom in"]) for speaker in corpus.speakers()] == [2, 2]
    sevens = [path.read_text().rpartition("_")[2] for path in corpus.speaker(1, "digits").takes["seven"]]
    assert sevens == ["0.wav", "2.wav", "10.wav"]
    assert corpus.noise_kinds == ["boiler", "helicopter"]
