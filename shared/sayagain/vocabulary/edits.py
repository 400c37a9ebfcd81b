"""Changes to an index that add or rename. Each returns a new one, and touches no file."""

from collections.abc import Iterable, Iterator

from msgspec.structs import replace

from sayagain import limits
from sayagain.errors import SayagainError
from sayagain.settings import IGNORE
from sayagain.vocabulary import words
from sayagain.vocabulary.index import HISTORY, THRESHOLDS, Vocabulary, merge_patch
from sayagain.vocabulary.removals import set_aside, with_sentences_set_aside
from sayagain.wording import listed


def add_commands(vocabulary: Vocabulary, commands: Iterable[str], *, typed: bool) -> Vocabulary:
    added = vocabulary.with_takes({name: vocabulary.takes.get(name, ()) for name in commands})
    if not typed:
        return added
    if IGNORE in commands:
        raise SayagainError("bad_name", f"{IGNORE} cannot be typed: record the sounds to ignore")
    return replace(added, typed=tuple(sorted({*vocabulary.typed, *commands})))


def set_sentences(vocabulary: Vocabulary, text: str | None) -> Vocabulary:
    """The vocabulary takes the language of its sentences."""
    if text == vocabulary.sentences:
        return vocabulary
    changed = replace(with_sentences_set_aside(vocabulary), sentences=text)
    if text is None:
        return changed
    try:
        limits.check_size("sentences.yaml", len(text.encode()), limits.MAX_SENTENCES_BYTES)
    except UnicodeError as error:
        raise SayagainError(
            "bad_sentences", "sentences.yaml is not Unicode text: save it as UTF-8"
        ) from error
    return changed.with_changes({"language": words.graph_of(text).language})


def rename_command(vocabulary: Vocabulary, command: str, new_name: str) -> Vocabulary:
    vocabulary.takes_of(command)
    if new_name == command:
        return vocabulary
    if vocabulary.takes.get(new_name) or new_name in vocabulary.typed:
        raise SayagainError(
            "name_taken", f'"{vocabulary.name}" has a command "{new_name}" already: move the takes to it'
        )

    def renamed(part: Vocabulary) -> Vocabulary:
        if command not in part.takes:
            return part
        takes, thresholds = dict(part.takes), dict(part.thresholds)
        takes[new_name] = takes.pop(command)
        if command in thresholds:  # An intent of the old name still needs it.
            thresholds[new_name] = thresholds[command] if command in part.intents else thresholds.pop(command)
        typed = tuple(sorted({new_name if name == command else name for name in part.typed} - {IGNORE}))
        return replace(part, takes={}, typed=typed).with_takes(takes).with_thresholds(thresholds)

    # A take that is restored later must come back to this command, and not make one of the old name.
    removed = (old if old.whole else replace(old, part=renamed(old.part)) for old in vocabulary.removed)
    return replace(renamed(vocabulary), removed=tuple(removed))


def move_take(vocabulary: Vocabulary, command: str, take_id: str, to: str) -> Vocabulary:
    take = vocabulary.take(command, take_id)
    if to == command:
        return vocabulary
    stay, joined = ([t for t in vocabulary.takes.get(name, ()) if t.id != take.id] for name in (command, to))
    return vocabulary.with_takes({command: tuple(stay), to: (*joined, take)})


def emptied(vocabulary: Vocabulary) -> Vocabulary:
    """For an archive to fill. Whether history is kept is this home's own choice."""
    own = {key: value for key, value in vocabulary.choices.items() if key == HISTORY}
    return replace(set_aside(vocabulary, f'"{vocabulary.name}" as it was before an import'), choices=own)


def merge(vocabulary: Vocabulary, archived: Vocabulary, notes: list[str]) -> Vocabulary:
    """All of an archive but its takes. A vocabulary that can be used already keeps its settings."""
    merged = add_commands(vocabulary, archived.takes, typed=False)
    merged = add_commands(merged, archived.typed, typed=True)
    if vocabulary.sentences is None:
        merged = replace(merged, sentences=archived.sentences)
    elif archived.sentences not in (None, vocabulary.sentences):
        notes.append(f'"{vocabulary.name}" keeps its own sentences, and those of the archive are left out.')
    known, offered = merged.commands, archived.settings.command_min_confidence
    if unmatched := [command for command in offered if command not in known]:
        notes.append(f"These thresholds match no command, and are left out: {listed(unmatched)}.")
    thresholds = {command: value for command, value in offered.items() if command in known}
    choices = {key: value for key, value in archived.choices.items() if key not in (HISTORY, THRESHOLDS)}
    if not vocabulary.is_trainable:
        merged = replace(merged, choices=merge_patch(choices, vocabulary.choices))
        return merged.with_thresholds(thresholds | vocabulary.thresholds)
    floor, own = vocabulary.settings.min_confidence, vocabulary.commands
    stricter = {
        command: value for command, value in thresholds.items() if command not in own and value > floor
    }
    merged = merged.with_thresholds(stricter | vocabulary.thresholds)
    if merged.with_changes(choices | {THRESHOLDS: thresholds}).settings != merged.settings:
        notes.append(f'"{vocabulary.name}" keeps its own settings where those of the archive differ.')
    return merged


def consequences(before: Vocabulary, after: Vocabulary) -> Iterator[str]:
    """What an enrollment did that its user may not expect."""
    if before.sentences not in (None, after.sentences):
        yield "The sentences were replaced. For a day, `sayagain vocab undo` brings the old ones back."
    taught_before = before.word_folders
    if taught := [name for name in after.word_folders if name not in taught_before]:
        yield f"These folders teach words of the sentences, and are not commands: {listed(taught)}."
    old, new = before.settings, after.settings
    if new.min_confidence < old.min_confidence:
        yield f"The archive lowered the threshold from {old.min_confidence:.0%} to {new.min_confidence:.0%}."
    for command in after.commands:
        was = old.command_min_confidence.get(command, min(old.min_confidence, new.min_confidence))
        if (now := new.threshold(command)) < was:
            yield f'The archive lowered the threshold of "{command}" from {was:.0%} to {now:.0%}.'


def check_limits(vocabulary: Vocabulary) -> None:
    name, takes = vocabulary.name, [take for _, take in vocabulary.all_takes()]
    if len(vocabulary.takes.keys() - {IGNORE}) > limits.MAX_COMMANDS:
        raise SayagainError("too_many", f'"{name}" would pass the limit of {limits.MAX_COMMANDS} commands')
    for command, own in vocabulary.takes.items():
        if len(own) > limits.MAX_TAKES:
            raise SayagainError("too_many", f'"{command}" would pass the limit of {limits.MAX_TAKES} takes')
    if sum(take.duration_s for take in takes) > limits.MAX_VOCABULARY_S:
        hours = limits.MAX_VOCABULARY_S / 3600
        raise SayagainError("too_large", f'"{name}" would pass the limit of {hours:g} hours of takes')
    size_bytes = sum(take.size_bytes for take in takes)
    limits.check_size(f'"{name}" with these takes', size_bytes, limits.MAX_VOCABULARY_BYTES)
