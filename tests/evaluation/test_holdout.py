import re

import numpy as np
import pytest
from msgspec.structs import replace

from sayagain.audio.decode import decode
from sayagain.audio.wav import to_wav
from sayagain.evaluation import holdout
from sayagain.evaluation.holdout import read_noise, run_trials
from sayagain.evaluation.material import Recording, deal
from sayagain.evaluation.outcome import Plan
from sayagain.evaluation.report import render
from sayagain.evaluation.summary import summarize, weak_commands
from sayagain.vocabulary.index import Vocabulary
from tests.support.sentences import GRAMMAR, sentence_takes
from tests.support.takes import COMMANDS, QUICK, new_takes, refusal, try_file

PLAIN = Vocabulary(choices=QUICK)
MARKUP = "<script>alert('إلغاء')</script>"


def recordings(commands, count=5) -> list[Recording]:
    return [Recording(t.command, t.name, t.name, decode(t.audio)) for t in new_takes(commands, count)]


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
    return takes, summarize(MARKUP, MARKUP, takes, run_trials(PLAIN, takes, Plan((-15, 12), folds=3)))


def test_no_take_is_judged_by_a_model_that_learned_it(monkeypatch):
    takes, grouped, train = recordings(COMMANDS, 3), [], holdout.train

    def spy(vocab, source, learned, *args, **options):
        grouped.append({id(audio) for own in learned.values() for audio in own})
        return train(vocab, source, learned, *args, **options)

    monkeypatch.setattr(holdout, "train", spy)
    tested = [id(trial.item.audio) for trial in run_trials(PLAIN, takes, Plan(()))]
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
    doubts = {suspect.name: suspect.doubts for suspect in summary.suspects}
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


def test_weak_commands_are_flagged_in_the_report(flawed):
    accepted = {"fine": [100, 100, 80, 40], "unlucky": [80, 80, 60, 40], "usual": [100, 100, 100, 60]}
    accepted |= {"bad": [50, 0, 0, 0], "faint": [100, 40, 0, 0]}
    takes, summary = flawed
    weak = weak_commands(accepted, ["as recorded", "12 dB", "6 dB", "0 dB"])
    assert list(weak) == ["bad", "faint"]
    assert "0% of the time at 6 dB, and most commands 60%" in weak["faint"]
    assert "faint</bdi> is accepted 0%" in render(replace(summary, weak=weak), takes)


def test_whole_sentences_are_held_out_and_scored_word_by_word():
    takes = [
        Recording(name, "1", name, own[0], tuple(name.split())) for name, own in sentence_takes().items()
    ]
    takes[0] = Recording(takes[0].command, "1", "misread", takes[1].audio, takes[0].words)
    trials = run_trials(replace(PLAIN, sentences=GRAMMAR), takes, Plan((), folds=4))
    summary = summarize("v", "none", takes, trials)
    (sentences,), (words,) = summary.sentences["sentence accuracy"], summary.sentences["word accuracy"]
    assert (summary.tested, list(summary.by_command), summary.untested) == (17, ["heading"], [])
    assert 70 < sentences <= 100 * 16 / 17
    assert sentences < words < 100
    assert (
        f'sounds like "{takes[1].command}"' in {one.name: one.doubts for one in summary.suspects}["misread"]
    )
    assert "word accuracy" in render(summary, takes)


def test_takes_of_single_words_are_joined_to_be_tested():
    grammar = (
        "{language: en, intents: {pair: {data: [{sentences: ['{w} {w}']}]}}, lists: {w: {values: [a, b]}}}"
    )
    words = {"gear up": "a", "flaps down": "b"}
    takes = [
        Recording(words[t.command], t.id, t.name, t.audio, (words[t.command],)) for t in recordings(words, 4)
    ]
    trials = run_trials(replace(PLAIN, sentences=grammar), takes, Plan((), folds=2))
    assert sorted(trial.result.slots["w"] for trial in trials) == sorted(["aa", "ab", "ba", "bb"] * 2)
    assert summarize("v", "none", takes, trials).sentences["sentence accuracy"] == [100]


def test_no_fold_takes_away_a_words_last_take():
    takes = [Recording(said, said, said, None, tuple(said)) for said in ("ab", "ac", "bc", "ad")]
    folds = deal(takes, 2)
    assert folds
    for fold in folds:
        assert {word for take in takes if take not in fold for word in take.words} == set("abcd")


def test_one_take_of_each_command_is_too_few():
    assert refusal(run_trials, PLAIN, recordings(COMMANDS, 1), Plan()).code == "no_takes"


def test_noise_may_be_longer_than_a_clip_but_not_silent(tmp_path):
    (tmp_path / "long.wav").write_bytes(to_wav(np.random.default_rng(0).normal(0, 0.1, 70 * 8_000), 8_000))
    (tmp_path / "silent.wav").write_bytes(to_wav(np.zeros(16_000)))
    assert len(read_noise(tmp_path / "long.wav")) == 70 * 16_000
    assert refusal(read_noise, tmp_path / "silent.wav").code == "empty_audio"
