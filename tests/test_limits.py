"""Each limit lets through what reaches it and refuses what passes it."""

import io
import json
import subprocess
import sys
import tracemalloc
import zipfile

import numpy as np
import pytest
import soundfile

from sayagain import limits
from sayagain.audio.decode import decode
from sayagain.audio.wav import to_wav
from sayagain.queue.messages import MAX_REQUEST_BYTES
from tests.support.takes import VOCAB, contents, new_takes, refusal
from tests.support.tools import ROOT, user_env

# The real command line, with far less memory and CPU time than swallowing its input would take.
CAPPED = """
import resource
resource.setrlimit(resource.RLIMIT_DATA, (600 << 20,) * 2)
resource.setrlimit(resource.RLIMIT_CPU, (15, 15))
from sayagain_services.cli import main
main()
"""


def refused_under_a_cap(home, *args, stdin=subprocess.DEVNULL) -> str:
    command = [sys.executable, "-c", CAPPED, *map(str, args)]
    done = subprocess.run(command, env=user_env(home.store.path), stdin=stdin, capture_output=True, text=True)
    assert (done.returncode, "Traceback" in done.stderr) == (1, False), done.stderr
    return done.stdout + done.stderr


def sparse(path, size_bytes):
    with path.open("wb") as file:
        file.write(to_wav(np.zeros(100)))
        file.truncate(size_bytes)
    return path


def test_the_longest_clip_is_read_and_one_sample_more_is_not():
    samples = np.zeros(limits.MAX_CLIP_S * 8_000 + 1)
    assert len(decode(to_wav(samples[1:], 8_000)).samples) == limits.MAX_CLIP_S * 16_000
    assert refusal(decode, to_wav(samples, 8_000)).code == "too_long"


def test_decoding_takes_memory_for_the_mono_audio_and_not_for_every_channel():
    file, second = io.BytesIO(), (8000 * np.sin(np.arange(192_000) * 2 * np.pi / 480)).astype(np.int16)
    with soundfile.SoundFile(file, "w", 192_000, 8, format="FLAC", compression_level=0) as flac:
        for number in range(10):  # 61 MB as floats. The only channel with sound begins late.
            flac.write(np.outer(second, np.eye(8, dtype=np.int16)[5] * (number > 4)))
    decode(to_wav(np.zeros(100)))  # The decoder's own imports are not counted.
    tracemalloc.start()
    try:
        samples, peak_bytes = decode(file.getvalue()).samples, tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert (len(samples), samples[-8000:].std()) == (160_000, pytest.approx(8000 / 2**15.5, rel=0.01))
    assert peak_bytes < 40 * limits.MIB


def test_oversize_audio_is_refused_under_a_cap(trained_home, tmp_path):
    with soundfile.SoundFile(tmp_path / "bomb.flac", "w", 192_000, 2, compression_level=0) as bomb:
        for _ in range(600):  # 900 MB as floats, from under 1 MB
            bomb.write(np.zeros((192_000, 2), np.int16))
    with sparse(tmp_path / "huge.wav", 8 << 30).open("rb") as huge:
        files = [huge.name, bomb.name, "-", "/dev/zero"]
        output = refused_under_a_cap(
            trained_home, "recognize", "--vocab", VOCAB, "--json", *files, stdin=huge
        )
    codes = [json.loads(line)["error"]["code"] for line in output.splitlines()[:4]]
    assert codes == ["too_large", "too_long", "too_large", "too_large"]


def test_an_oversize_archive_is_refused_under_a_cap(home, tmp_path):
    huge = sparse(tmp_path / "huge.zip", 8 << 30)
    assert "larger than the limit" in refused_under_a_cap(home, "vocab", "import", "v", huge)


@pytest.mark.parametrize(
    ("size_mib", "commands", "takes"),
    [(700, 1, 1), (60, 1, 100), (0, 1, limits.MAX_TAKES + 1), (0, limits.MAX_COMMANDS + 2, 1)],
    ids=["one huge take", "many large takes", "too many takes", "too many commands"],
)
def test_an_archive_that_unpacks_past_a_limit_is_refused_under_a_cap(
    home, tmp_path, size_mib, commands, takes
):
    take = {"id": "0" * 16, "extension": "wav", "name": "1.wav", "size_bytes": 1, "duration_s": 1}
    index = {"format": 1, "name": "v", "takes": {str(number): [take] * takes for number in range(commands)}}
    with zipfile.ZipFile(tmp_path / "bomb.zip", "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        archive.writestr("vocabulary.json", json.dumps(index))
        with archive.open(f"takes/0/{take['id']}.wav", "w") as member:
            for _ in range(size_mib):
                member.write(bytes(limits.MIB))
    assert "the limit of" in refused_under_a_cap(home, "vocab", "import", "v", archive.filename)
    assert home.store.names() == [VOCAB]


@pytest.mark.parametrize(
    ("limit", "vocab", "command", "code"),
    [
        ("MAX_TAKES", VOCAB, "gear up", "too_many"),
        ("MAX_COMMANDS", VOCAB, "gear down", "too_many"),
        ("MAX_VOCABULARIES", "galley", "gear up", "too_many"),
        ("MAX_VOCABULARY_S", VOCAB, "gear down", "too_large"),
        ("MAX_VOCABULARY_BYTES", VOCAB, "gear down", "too_large"),
    ],
)
def test_what_would_pass_a_limit_changes_nothing(quick_home, monkeypatch, limit, vocab, command, code):
    before = contents(quick_home.store.path)
    monkeypatch.setattr(limits, limit, 1 if limit == "MAX_VOCABULARIES" else 3)
    assert refusal(quick_home.enroll, vocab, new_takes([command])).code == code
    assert contents(quick_home.store.path) == before


def test_a_vocabulary_may_reach_its_limits(quick_home, monkeypatch):
    monkeypatch.setattr(limits, "MAX_TAKES", 4)
    monkeypatch.setattr(limits, "MAX_COMMANDS", 4)
    assert len(quick_home.enroll(VOCAB, new_takes(["gear down"], 4), wait=False).added) == 4


def test_the_manual_states_the_limits_that_hold():
    page = (ROOT / "docs" / "limits.md").read_text()
    stated = [
        f"{limits.MAX_CLIP_S} s",
        f"{limits.MIN_RATE_HZ // 1000} to {limits.MAX_RATE_HZ // 1000} kHz",
        f"{limits.MAX_NAME_CHARS} characters",
        f"{limits.MAX_HISTORY:,}, for {limits.MAX_HISTORY_HOURS} hours",
        f"{limits.MAX_VOCABULARY_S // 3600} hours",
        *(
            f"| {n:,} |"
            for n in (limits.MAX_CHANNELS, limits.MAX_TAKES, limits.MAX_COMMANDS, limits.MAX_STREAMS)
        ),
        *(
            f"{n // limits.MIB:,} MiB"
            for n in (
                MAX_REQUEST_BYTES,
                limits.MAX_SENTENCES_BYTES,
                limits.MAX_AUDIO_BYTES,
                limits.MAX_VOCABULARY_BYTES,
                limits.MAX_ARCHIVE_BYTES,
            )
        ),
    ]
    assert [figure for figure in stated if figure not in page] == []
