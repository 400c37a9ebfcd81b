import re

import numpy as np
import pytest
from msgspec import convert
from msgspec.structs import replace

from sayagain.audio.decode import decode
from sayagain.audio.wav import to_wav
from sayagain.evaluation import holdout
from sayagain.evaluation.holdout import Recording, read_noise, run_trials
from sayagain.evaluation.report import render
from sayagain.evaluation.summary import summarize
from sayagain.settings import Settings
from tests.support.takes import COMMANDS, QUICK, new_takes, refusal, try_file

SETTINGS = convert(QUICK, Settings)
MARKUP = "<script>alert('إلغاء')</script>"


def recordings(commands, count=5) -> list[Recording]:
    return [Recording(t.command, "id", t.name, decode(t.audio)) for t in new_takes(commands, count)]


@pytest.fixture(scope="module")
def flawed():
    """A vocabulary with a take in the wrong folder, a take that is cut off, and a command of one take."""
    whole = decode(try_file("landing lights")).samples
    cut_off = replace(decode(try_file("landing lights")), samples=whole[: np.abs(whole).argmax()])
    takes = [
        *recordings(COMMANDS),
        Recording("gear up", "a", "misplaced.wav", decode(try_file("flaps down"))),
        Recording("landing lights", "b", "cut.wav", cut_off),
        Recording(MARKUP, "c", "only.wav", decode(try_file("autopilot off"))),
    ]
    return takes, summarize(MARKUP, MARKUP, takes, run_trials(takes, SETTINGS, snrs_db=[-15, 12], folds=3))


def test_no_take_is_judged_by_a_model_that_learned_it(monkeypatch):
    takes, grouped, train = recordings(COMMANDS, 3), [], holdout.train

    def spy(vocab, source, learned, *args, **options):
        grouped.append({id(audio) for own in learned.values() for audio in own})
        return train(vocab, source, learned, *args, **options)

    monkeypatch.setattr(holdout, "train", spy)
    tested = [id(trial.recording.audio) for trial in run_trials(takes, SETTINGS, snrs_db=[])]
    everything = {id(take.audio) for take in takes}
    assert sorted(tested) == sorted(everything)
    assert grouped == [everything - set(tested[start : start + 3]) for start in (0, 3, 6)]


def test_accuracy_falls_with_the_noise_and_the_outcomes_add_up(flawed):
    _, summary = flawed
    assert (summary.conditions, summary.tested, summary.untested) == (
        ("as recorded", "12 dB", "-15 dB"),
        17,
        [MARKUP],
    )
    assert list(summary.accuracy) == ["gmm", "hmm", "vote"]
    assert summary.accuracy["vote"][0] >= 100 * 15 / 17 > summary.accuracy["vote"][2]
    np.testing.assert_allclose(np.sum(list(summary.outcomes.values()), axis=0), 100)


def test_the_flawed_takes_are_pointed_out(flawed):
    _, summary = flawed
    doubts = {suspect.recording.name: suspect.doubts for suspect in summary.suspects}
    assert set(doubts) == {"misplaced.wav", "cut.wav"}
    assert 'sounds like "flaps down"' in doubts["misplaced.wav"]
    assert "is cut off at its end" in doubts["cut.wav"]
    assert ("gear up", "flaps down") in [pair[:2] for pair in summary.confusions]


def test_the_report_needs_no_other_file_and_keeps_names_as_text(flawed):
    takes, summary = flawed
    page = render(summary, takes)
    kinds = re.findall(r'(?:src|href)="([^;"]*)', page)
    assert kinds == ["data:image/svg+xml"] * 2 + ["data:image/png"] * 7
    assert "<script" not in page
    assert "إلغاء" in page


def test_one_take_of_each_command_is_too_few():
    assert refusal(run_trials, recordings(COMMANDS, 1), SETTINGS).code == "no_takes"


def test_noise_may_be_longer_than_a_clip_but_not_silent(tmp_path):
    (tmp_path / "long.wav").write_bytes(to_wav(np.random.default_rng(0).normal(0, 0.1, 70 * 8_000), 8_000))
    (tmp_path / "silent.wav").write_bytes(to_wav(np.zeros(16_000)))
    assert len(read_noise(tmp_path / "long.wav")) == 70 * 16_000
    assert refusal(read_noise, tmp_path / "silent.wav").code == "empty_audio"
