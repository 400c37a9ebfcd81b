"""A vocabulary as one ZIP file: its index, which holds its sentences, and its recordings.

Models are rebuilt wherever it goes. Nothing is ever unpacked by the name that it has in the archive: takes
are read into memory and enrolled.
"""

import io
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager

from msgspec.structs import replace

from sayagain import limits
from sayagain.audio.files import read_audio
from sayagain.backend import NewTake
from sayagain.errors import SayagainError
from sayagain.vocabulary.description import check_settings, missing_takes
from sayagain.vocabulary.index import HISTORY, INDEX_FILE, Vocabulary, dump_index, load_index, take_path
from sayagain.vocabulary.store import Store


def pack(store: Store, vocabulary: Vocabulary, *, skip_missing: bool = False) -> bytes:
    check_settings(store, vocabulary)
    located = store.locate(vocabulary)
    present = vocabulary.with_only(located)
    if (missing := missing_takes(vocabulary, present)) and not skip_missing:
        raise SayagainError(
            "missing_takes",
            f'"{vocabulary.name}" is not whole; {missing}. Mend that, or export the rest with --skip-missing',
        )
    choices = {key: value for key, value in present.choices.items() if key != HISTORY}
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        archive.writestr(INDEX_FILE, dump_index(replace(present, choices=choices, removed=())))
        for command, take in present.all_takes():
            archive.writestr(take_path(command, take), read_audio(located[take.file]))
    return buffer.getvalue()


def unpack(data: bytes) -> tuple[Vocabulary, Iterator[NewTake]]:
    """The archive's index, and its takes, which are read one at a time."""
    limits.check_size("the archive", len(data), limits.MAX_ARCHIVE_BYTES)
    with _reading():
        archive = zipfile.ZipFile(io.BytesIO(data))
        index = load_index(
            _member(archive, INDEX_FILE, limits.MAX_INDEX_BYTES), f"the archive's {INDEX_FILE}"
        )
        if len(index.takes) > limits.MAX_COMMANDS + 1 or any(
            len(t) > limits.MAX_TAKES for t in index.takes.values()
        ):
            raise SayagainError(
                "too_many",
                f"the archive passes the limit of {limits.MAX_COMMANDS} commands of {limits.MAX_TAKES} takes",
            )
        listed = list(index.all_takes())
        unpacked_bytes = sum(archive.getinfo(take_path(*entry)).file_size for entry in listed)
    limits.check_size("the unpacked archive", unpacked_bytes, limits.MAX_VOCABULARY_BYTES)
    return index, (
        NewTake(
            command,
            _member(archive, take_path(command, take), limits.MAX_AUDIO_BYTES),
            take.name,
            take.noise_channel,
            take.speaker,
            take.source,
        )
        for command, take in listed
    )


def _member(archive: zipfile.ZipFile, name: str, limit_bytes: int) -> bytes:
    with _reading():
        member = archive.getinfo(name)
        limits.check_size(f"the archive's {name}", member.file_size, limit_bytes)
        if member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
            raise ValueError("only deflate can be unpacked in bounded memory")
        with archive.open(member) as file:
            return file.read(member.file_size)  # Never more than was declared, whatever the data holds.


@contextmanager
def _reading() -> Iterator[None]:
    try:
        yield
    except (
        zipfile.BadZipFile,
        zlib.error,
        KeyError,
        EOFError,
        ValueError,
        RuntimeError,
        OverflowError,
    ) as error:
        raise SayagainError(
            "bad_archive", f"that is not an archive from `sayagain vocab export`, or it is damaged: {error}"
        ) from error
