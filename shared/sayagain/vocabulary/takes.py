"""New takes are checked and added to a vocabulary."""

import hashlib
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path

from sayagain import limits
from sayagain.audio.decode import decode_with_extension
from sayagain.audio.signal import RATE_HZ
from sayagain.backend import NewTake, TakeInfo
from sayagain.endpoint.utterance import EndpointConfig
from sayagain.errors import SayagainError
from sayagain.settings import IGNORE
from sayagain.vocabulary.index import Take, Vocabulary
from sayagain.vocabulary.names import clean_name
from sayagain.vocabulary.store import Store


def take_info(command: str, take: Take) -> TakeInfo:
    return TakeInfo(take.id, command, take.duration_s, take.warnings)


@dataclass
class Intake:
    """One enrollment. Takes go to disk one by one, so that memory does not grow with their number."""

    store: Store
    added: list[TakeInfo] = field(default_factory=list)
    staged: list[Path] = field(default_factory=list)
    duplicates: int = 0

    def add(self, vocabulary: Vocabulary, new_takes: Iterable[NewTake]) -> Vocabulary:
        takes = dict(vocabulary.takes)
        total_s = sum(take.duration_s for known in takes.values() for take in known)
        total_bytes = sum(take.size_bytes for known in takes.values() for take in known)
        for new in new_takes:
            command, take_id = clean_name(new.command), hashlib.sha256(new.audio).hexdigest()[:16]
            known = takes.get(command, ())
            twin = next((take for take in known if take.id == take_id), None)
            if twin is not None and twin.noise_channel == new.noise_channel:
                self.duplicates += 1
                continue
            take = _examine(command, take_id, new)
            takes[command] = tuple(take if old is twin else old for old in known) if twin else (*known, take)
            if twin is None:
                total_s, total_bytes = total_s + take.duration_s, total_bytes + take.size_bytes
                _check_room(vocabulary.name, command, takes, total_s, total_bytes)
                if not (file := self.store.take_file(vocabulary.name, command, take)).exists():
                    self.staged.append(file)  # One that outlived its index is not this enrollment's to undo.
                self.store.stage(vocabulary.name, command, take, new.audio)
            self.added.append(take_info(command, take))
        return vocabulary.with_takes(takes)

    def undo(self) -> None:
        for file in self.staged:
            file.unlink(missing_ok=True)


def _examine(command: str, take_id: str, new: NewTake) -> Take:
    from sayagain.endpoint.clip import cut

    audio, extension = decode_with_extension(new.audio, new.noise_channel, new.name)
    heard = cut(audio, EndpointConfig(longest_s=limits.MAX_CLIP_S)).heard
    # A hum or a fan is worth ignoring, though no speech is found in it.
    if "muted" in heard.warnings or (heard.problem == "no_speech" and command != IGNORE):
        raise SayagainError(
            "silent_take", f'{new.name} is silent or holds only noise: record "{command}" again'
        )
    duration_s = round(len(audio.samples) / RATE_HZ, 3)
    name = Path(new.name).name[: limits.MAX_NAME_CHARS]
    return Take(take_id, extension, name, len(new.audio), duration_s, new.noise_channel, heard.warnings)


def _check_room(
    vocab: str, command: str, takes: dict[str, tuple[Take, ...]], total_s: float, total_bytes: int
) -> None:
    if len(takes) - (IGNORE in takes) > limits.MAX_COMMANDS:
        raise SayagainError("too_many", f'"{vocab}" would pass the limit of {limits.MAX_COMMANDS} commands')
    if len(takes[command]) > limits.MAX_TAKES:
        raise SayagainError("too_many", f'"{command}" would pass the limit of {limits.MAX_TAKES} takes')
    if total_s > limits.MAX_VOCABULARY_S:
        hours = limits.MAX_VOCABULARY_S / 3600
        raise SayagainError("too_large", f'"{vocab}" would pass the limit of {hours:g} hours of takes')
    limits.check_size(f'"{vocab}" with these takes', total_bytes, limits.MAX_VOCABULARY_BYTES)
