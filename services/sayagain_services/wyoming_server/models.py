"""The vocabularies as Wyoming's models, and which of them a client means."""

from collections.abc import Sequence
from importlib.metadata import version
from typing import NamedTuple

from wyoming.info import AsrModel, AsrProgram, Attribution, Info, WakeModel, WakeProgram

from sayagain.errors import SayagainError
from sayagain.model import Manifest

_US = Attribution(name="sayagain", url="")
_VERSION = version("sayagain")


class Choices(NamedTuple):
    """What the operator has set."""

    vocab: str | None = None  # for clients that name none
    wake: str | None = None  # the command that is the wake word


def describe(manifests: Sequence[Manifest], choices: Choices) -> Info:
    models = [
        AsrModel(each.vocab, _US, True, each.vocab, str(each.version), [each.settings.language])
        for each in manifests
    ]
    asr = AsrProgram("sayagain", _US, True, "Offline voice commands", _VERSION, models)
    asr.requires_external_vad = False  # In noise, Home Assistant's own detector never hears the speech end.
    # The recognizers model the noise themselves, and a satellite's clean-up would distort the speech.
    asr.prefers_auto_gain_enabled = asr.prefers_noise_reduction_enabled = False
    if (word := choices.wake) is None:
        return Info(asr=[asr])
    # It is offered before the word is taught, since Home Assistant looks for services only as it sets up.
    wake = WakeProgram("sayagain", _US, True, "A taught wake word", _VERSION, [])
    if languages := [each.settings.language for each in _knowing_wake_word(manifests, choices)]:
        wake.models.append(WakeModel(word, _US, True, word, None, languages, word))
    return Info(asr=[asr], wake=[wake])


def choose_vocabulary(manifests: Sequence[Manifest], language: str | None) -> str:
    """For a client that names no model, as Home Assistant does. Guessing could give a wrong command."""

    def tags(code: str) -> list[str]:
        return code.lower().replace("_", "-").split("-")

    wanted = tags(language or "")
    names = (
        [each.vocab for each in manifests if tags(each.settings.language) == wanted]
        or [each.vocab for each in manifests if tags(each.settings.language)[0] == wanted[0]]
        or [each.vocab for each in manifests]
    )
    if len(names) != 1:
        raise SayagainError(
            "unknown_vocabulary",
            f"{len(names)} vocabularies could be meant: name a model, or set SAYAGAIN_WYOMING_VOCAB",
        )
    return names[0]


def wake_vocabulary(manifests: Sequence[Manifest], choices: Choices, names: Sequence[str] | None) -> str:
    """`names` are the wake words that the client asks for, if it is particular."""
    knowing = _knowing_wake_word(manifests, choices)
    if not knowing or (names and choices.wake not in names):
        raise SayagainError(
            "unknown_command", "there is no such wake word: set SAYAGAIN_WYOMING_WAKE to a command's name"
        )
    return choose_vocabulary(knowing, None)


def _knowing_wake_word(manifests: Sequence[Manifest], choices: Choices) -> list[Manifest]:
    knowing = [each for each in manifests if choices.wake in each.commands]
    return [each for each in knowing if each.vocab == choices.vocab] or knowing
