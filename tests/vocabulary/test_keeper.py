import pytest

from sayagain import training
from sayagain.errors import SayagainError
from sayagain.evaluation.outcome import Plan
from sayagain.home import Home
from tests.support.stack import wait_for
from tests.support.takes import COMMANDS, VOCAB, contents, new_takes, quiet_home, refusal, try_file


def test_a_change_during_training_is_in_the_model_that_comes_out(quick_home):
    quick_home.enroll(VOCAB, new_takes(["gear down"], 2), wait=False)
    removals = ["gear up"]

    def meddle(doing, share):
        assert quick_home.keeper.is_training(VOCAB)
        while removals:
            quiet_home(quick_home.store.path).remove(VOCAB, removals.pop())

    manifest = quick_home.keeper.finish(VOCAB, meddle).manifest
    assert (set(manifest.commands), manifest.complete) == ({*COMMANDS, "gear down"} - {"gear up"}, True)
    assert manifest == quick_home.store.manifest(VOCAB)


def test_a_change_whose_training_fails_leaves_nothing(quick_home, monkeypatch):
    def fail(*args, **options):
        raise KeyboardInterrupt

    before = contents(quick_home.store.path)
    monkeypatch.setattr("sayagain.training.train", fail)
    with pytest.raises(KeyboardInterrupt):
        quick_home.enroll(VOCAB, new_takes(["gear down"]))
    assert contents(quick_home.store.path) == before


def test_removing_a_command_or_moving_a_threshold_needs_no_training(home, monkeypatch):
    monkeypatch.delattr("sayagain.training.train")
    assert home.configure(VOCAB, {"min_confidence": 0.9}).trained
    home.remove(VOCAB, "gear up")
    info = home.describe(VOCAB)
    assert (info.usable, info.trained) == (True, False)  # The voters forget the command later.


def test_every_training_starts_from_the_last_model(quick_home, monkeypatch):
    train, versions = training.train, []

    def watched(*args, previous, **options):
        versions.append(previous.manifest.version)
        return train(*args, previous=previous, **options)

    monkeypatch.setattr(training, "train", watched)
    last = quick_home.enroll(VOCAB, new_takes(["gear down"], 1)).vocabulary.version
    assert versions == [last - 2, last - 1]


def test_an_evaluation_is_kept_and_goes_out_of_date(quick_home):
    assert quick_home.evaluation(VOCAB) is None
    done = quick_home.evaluate(VOCAB, Plan(snrs_db=(), folds=2))
    assert (done.state, done.summary.tested, quick_home.evaluation(VOCAB)) == ("done", 9, done)
    quick_home.configure(VOCAB, {"min_confidence": 0.9})
    assert quick_home.evaluation(VOCAB).outdated


def test_an_evaluation_runs_alone_and_one_that_was_stopped_says_so(quick_home):
    def stop(doing, share):
        assert refusal(quick_home.evaluate, VOCAB).code == "evaluating"
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        quick_home.evaluate(VOCAB, progress=stop)
    assert quick_home.evaluation(VOCAB).error.code == "evaluation_failed"


def test_a_refresh_that_waited_for_the_lock_does_not_bring_a_removed_vocabulary_back(quick_home, monkeypatch):
    editing = quick_home.store.editing

    def after_a_removal(vocab):
        quick_home.store.delete(vocab)
        return editing(vocab)

    monkeypatch.setattr(quick_home.store, "editing", after_a_removal)
    with pytest.raises(SayagainError, match="no vocabulary"):
        quick_home.keeper.refresh(VOCAB)
    assert quick_home.store.names() == []


def test_every_stored_model_is_announced(quick_home):
    models = []
    home = Home(quick_home.store.path, published=models.append)
    version = home.enroll(VOCAB, new_takes(["gear down"], 2)).vocabulary.version
    assert [(m.manifest.version, m.manifest.complete) for m in models] == [
        (version - 1, False),
        (version, True),
    ]


def test_training_that_was_stopped_is_taken_up_by_the_next_user(quick_home):
    quick_home.enroll(VOCAB, new_takes(["gear down"], 2), wait=False)
    assert Home(quick_home.store.path).recognize(VOCAB, try_file("gear down")).best == "gear down"
    wait_for(lambda: quick_home.describe(VOCAB).trained, "the background training")
