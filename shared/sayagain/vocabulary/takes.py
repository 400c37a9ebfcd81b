"""New takes are checked and added to a vocabulary."""

import time
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path

from msgspec.structs import replace

from sayagain import limits
from sayagain.audio.decode import decode_with_extension
from sayagain.audio.files import printable
from sayagain.audio.signal import RATE_HZ, Audio
from sayagain.backend import NewTake
from sayagain.errors import SayagainError
from sayagain.settings import IGNORE
from sayagain.vocabulary.edits import check_limits
from sayagain.vocabulary.index import Take, Vocabulary, take_id
from sayagain.vocabulary.names import clean_name
from sayagain.vocabulary.sounds import Sounds
from sayagain.vocabulary.store import Store

_CHECK_BYTES = 16 * limits.MIB  # The limits are checked each time that this much more has been written.


@dataclass
class Intake:
    """One enrollment. Takes go to disk one by one, so that memory does not grow with their number."""

    store: Store
    sounds: Sounds
    added: list[tuple[str, str]] = field(default_factory=list)  # each take's command and id
    duplicates: int = 0
    notes: list[str] = field(default_factory=list)

    def add(
        self, vocabulary: Vocabulary, new_takes: Iterable[NewTake], archived: Iterable[Take] | None = None
    ) -> Vocabulary:
        """`archived` gives each take's record. Those were judged when they were first enrolled."""
        self._takes = {command: {take.id: take for take in own} for command, own in vocabulary.takes.items()}
        self._whole, self._files = set(self.store.locate(vocabulary)), self.store.files(vocabulary.name)
        self._vocabulary, self._unchecked_bytes = vocabulary, 0
        records = None if archived is None else iter(archived)
        for new in new_takes:
            speaker = None if new.speaker is None else clean_name(new.speaker, "speaker")
            new = replace(new, command=clean_name(new.command), name=printable(new.name), speaker=speaker)
            record = None if records is None else next(records)
            if self._is_known(new):
                continue
            if record is None:
                self._add_recorded(new)
            else:
                self._add_archived(new, record)
        return self._so_far()

    def _is_known(self, new: NewTake) -> bool:
        """Enrolling a take again mends its file, and can name its speaker."""
        twin = self._takes.get(new.command, {}).get(take_id(new.audio))
        if twin is None or twin.noise_channel != new.noise_channel:
            return False
        self.duplicates += 1
        self._takes[new.command][twin.id] = replace(twin, speaker=new.speaker or twin.speaker)
        if twin.file not in self._whole:
            self._whole.add(twin.file)
            self._files.stage(twin, new.audio)
            self.notes.append(f"{new.name} restored a take that was missing or damaged.")
        return True

    def _add_recorded(self, new: NewTake, *, is_piece: bool = False) -> None:
        from sayagain.vocabulary.inspection import inspect

        audio, extension = decode_with_extension(new.audio, new.noise_channel, new.name)
        found = inspect(audio, new.command)
        # A hum or a fan is worth ignoring, though no speech is found in it.
        if "muted" in found.warnings or not (found.has_speech or new.command == IGNORE or is_piece):
            raise SayagainError(
                "silent_take", f'{new.name} is silent or holds only noise: record "{new.command}" again'
            )
        if found.repetitions and not is_piece:
            n_takes = len(found.repetitions)
            self.notes.append(
                f'{new.name} holds "{new.command}" {n_takes} times, so it gave {n_takes} takes.'
            )
            channel = None if new.noise_channel is None else 1
            for number, wav in enumerate(found.repetitions, 1):
                piece = replace(new, audio=wav, name=f"{new.name} ({number})", noise_channel=channel)
                if not self._is_known(piece):
                    self._add_recorded(piece, is_piece=True)
            return
        if found.remark is not None:
            self.notes.append(f"{new.name} {found.remark}.")
        take = Take("", extension, "", 0, 0.0, new.noise_channel, found.warnings)
        self._keep(new, replace(take, added_at=round(time.time(), 3)), audio)

    def _add_archived(self, new: NewTake, record: Take) -> None:
        try:
            audio, extension = decode_with_extension(new.audio, new.noise_channel, new.name)
        except SayagainError as error:
            self.notes.append(f'A take of "{new.command}" is left out: {error}.')
        else:
            self._keep(new, replace(record, extension=extension), audio)

    def _keep(self, new: NewTake, take: Take, audio: Audio) -> None:
        take = replace(
            take,
            id=take_id(new.audio),
            name=Path(new.name).name[-limits.MAX_NAME_CHARS :],
            size_bytes=len(new.audio),
            duration_s=round(len(audio.samples) / RATE_HZ, 3),
            source=new.source,
            speaker=new.speaker,
        )
        own = self._takes.setdefault(new.command, {})
        own[take.id] = take
        self._unchecked_bytes += take.size_bytes
        too_many = len(own) > limits.MAX_TAKES or len(self._takes) > limits.MAX_COMMANDS + 1
        if too_many or self._unchecked_bytes > _CHECK_BYTES:
            self._unchecked_bytes = 0
            check_limits(self._so_far())
        self._files.stage(take, new.audio)
        self.sounds.keep(take, audio)
        self._whole.add(take.file)
        self.added.append((new.command, take.id))

    def _so_far(self) -> Vocabulary:
        return self._vocabulary.with_takes({name: tuple(own.values()) for name, own in self._takes.items()})
