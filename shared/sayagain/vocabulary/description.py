"""A vocabulary as its user sees it, with whatever is missing or damaged."""

from collections.abc import Iterator

from msgspec.structs import replace

from sayagain.backend import TakeInfo, VocabularyInfo
from sayagain.errors import SayagainError
from sayagain.settings import Settings
from sayagain.vocabulary import words
from sayagain.vocabulary.index import INDEX_FILE, THRESHOLDS, Take, Vocabulary
from sayagain.vocabulary.store import Store
from sayagain.voters.table import TABLE
from sayagain.wording import count, listed


def take_info(command: str, take: Take, *, missing: bool = False) -> TakeInfo:
    return TakeInfo(
        take.id,
        command,
        take.duration_s,
        take.warnings,
        take.name,
        take.added_at,
        take.source,
        take.speaker,
        take.odd,
        missing,
    )


def describe(store: Store, vocab: str) -> VocabularyInfo:
    """Only a vocabulary that does not exist is an error."""
    info = VocabularyInfo(vocab, {}, Settings(), None, usable=False, trained=False)
    try:
        vocabulary = store.read(vocab)
        located, manifest = store.locate(vocabulary), store.manifest(vocab)
    except SayagainError as error:
        if error.code == "unknown_vocabulary":
            raise
        return replace(info, problems=(error.message,))
    present = vocabulary.with_only(located)
    commands = {
        command: tuple(take_info(command, take, missing=take.file not in located) for take in takes)
        for command, takes in vocabulary.takes.items()
    }
    info = replace(
        info,
        commands=commands,
        version=None if manifest is None else manifest.version,
        typed=vocabulary.typed,
        problems=tuple(_file_problems(store, vocabulary, present)),
    )
    try:
        check_settings(store, vocabulary)
        current = manifest if manifest is not None and store.is_current(manifest, vocabulary) else None
        advice: list[str] = []
        if current is not None:
            reads_text = any(TABLE[voter].needs == "text" for voter in current.parts)
            advice += current.advice
            advice += words.advice(
                vocabulary.sentences, present.takes, vocabulary.typed, reads_text=reads_text
            )
        return replace(
            info,
            settings=vocabulary.settings,
            usable=current is not None,
            trained=current is not None and current.complete,
            advice=tuple(advice),
            intents=vocabulary.intents,
            word_folders=tuple(vocabulary.word_folders),
            history=vocabulary.history,
            problems=(*info.problems, *_idle_thresholds(vocabulary)),
        )
    except SayagainError as error:
        return replace(info, problems=(error.message, *info.problems))


def check_settings(store: Store, vocabulary: Vocabulary) -> None:
    """Falling back on a default could lower a threshold, so a bad value stops the vocabulary."""
    try:
        vocabulary.check_settings()
    except SayagainError as error:
        file = store.folder(vocabulary.name) / INDEX_FILE
        raise SayagainError(
            error.code,
            f"{file} has a {error}: mend it with `sayagain vocab set`, where KEY= gives the default",
        ) from error


def missing_takes(vocabulary: Vocabulary, present: Vocabulary) -> str | None:
    lacking = {c: n for c, takes in vocabulary.takes.items() if (n := len(takes) - len(present.takes[c]))}
    if not lacking:
        return None
    return f"missing or damaged: {count(sum(lacking.values()), 'take')} of {listed(list(lacking))}"


def _file_problems(store: Store, vocabulary: Vocabulary, present: Vocabulary) -> Iterator[str]:
    takes = store.folder(vocabulary.name) / "takes"
    if missing := missing_takes(vocabulary, present):
        yield f"In {takes}, {missing}. Put the files back, enroll them again, or remove those takes."
    if strays := store.files(vocabulary.name).strays(vocabulary):
        names = listed([str(path.relative_to(takes)) for path in strays])
        yield (
            f"{takes} holds files that are not enrolled: {names.encode(errors='replace').decode()}. "
            "Enroll that folder, or erase them with `sayagain vocab purge`."
        )


def _idle_thresholds(vocabulary: Vocabulary) -> Iterator[str]:
    known = vocabulary.commands
    for name in vocabulary.thresholds:
        if name not in known:
            yield (
                f'The threshold of "{name}" guards nothing, since no command has that name. Set it on the '
                f'right command, and clear this one with "{THRESHOLDS}.{name}=".'
            )
