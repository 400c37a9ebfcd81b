import functools

import pytest

from sayagain.errors import SayagainError
from sayagain.settings import Settings
from sayagain.vocabulary.index import Take, Vocabulary, dump_index, load_index, merge_patch

TAKE = Take("0" * 16, "wav", "1.wav", 100, 1.0)
VOCABULARY = Vocabulary(name="cockpit", takes={"éject": (TAKE,)})


@pytest.mark.parametrize(
    ("target", "patch", "merged"),
    [  # From RFC 7386, appendix A.
        ({"a": "b"}, {"b": "c"}, {"a": "b", "b": "c"}),
        ({"a": "b", "b": "c"}, {"a": None}, {"b": "c"}),
        ({"a": {"b": "c"}}, {"a": {"b": "d", "c": None}}, {"a": {"b": "d"}}),
        ({"a": [{"b": "c"}]}, {"a": [1]}, {"a": [1]}),
        ({}, {"a": {"bb": {"ccc": None}}}, {"a": {"bb": {}}}),
    ],
)
def test_merge_patch(target, patch, merged):
    assert merge_patch(target, patch) == merged


def test_null_restores_the_default_and_the_source():
    changed = VOCABULARY.with_changes({"min_confidence": 0.9})
    assert (changed.settings.min_confidence, changed.source == VOCABULARY.source) == (0.9, False)
    restored = changed.with_changes({"min_confidence": None})
    assert (restored.settings, restored.source) == (Settings(), VOCABULARY.source)


def test_a_commands_own_threshold_finds_it_in_either_normal_form():
    changed = VOCABULARY.with_changes({"command_min_confidence": {"e\u0301ject": 0.99}})
    assert changed.settings.command_min_confidence == {"éject": 0.99}


@pytest.mark.parametrize(
    ("changes", "named"),
    [
        ({"min_confidense": 0.9}, "min_confidense"),
        ({"min_confidence": 90}, "min_confidence"),
        ({"min_confidence": float("nan")}, "min_confidence"),
        (functools.reduce(lambda inner, _: {"a": inner}, range(2000), 1), "nested"),
        ({"voters": ["oracle"]}, "oracle"),
        ({"command_min_confidence": {"ejekt": 0.99}}, "ejekt"),
    ],
)
def test_a_mistake_in_a_setting_is_named(changes, named):
    with pytest.raises(SayagainError, match=named):
        VOCABULARY.with_changes(changes)


def test_an_index_survives_saving():
    assert load_index(dump_index(VOCABULARY), "here") == VOCABULARY


@pytest.mark.parametrize(
    ("data", "code"),
    [
        (b'{"format": 3, "takes": 7}', "unknown_format"),
        (dump_index(VOCABULARY)[:-9], "damaged_vocabulary"),
        (dump_index(VOCABULARY).replace(b"0" * 16, b"../../../secrets"), "damaged_vocabulary"),
    ],
)
def test_an_index_that_cannot_be_trusted_is_refused(data, code):
    with pytest.raises(SayagainError) as raised:
        load_index(data, "here")
    assert raised.value.code == code
