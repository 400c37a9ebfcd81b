"""One vocabulary's recent utterances. Adding one takes no lock: recognition must not wait for a change."""

import logging
import re
import secrets
import time
from contextlib import suppress
from pathlib import Path

import msgspec

from sayagain.arrays import Floats
from sayagain.audio.wav import to_wav
from sayagain.backend import HistoryEntry, HistorySettings
from sayagain.errors import SayagainError
from sayagain.result import Result
from sayagain.vocabulary import disk

HISTORY_FOLDER = "history"

_ID = re.compile(r"\d{16}-[0-9a-f]{4}")  # It starts with the time in microseconds, so ids sort by age.

_log = logging.getLogger(__name__)


class History:
    def __init__(self, vocabulary_folder: Path, settings: HistorySettings) -> None:
        self.folder, self._settings = vocabulary_folder / HISTORY_FOLDER, settings

    def add(self, result: Result, samples: Floats | None, heard_at: float) -> None:
        if not self._settings.keep or result.best is None:
            return
        entry = HistoryEntry(f"{round(heard_at * 1e6):016}-{secrets.token_hex(2)}", heard_at, result)
        try:
            self.folder.mkdir(exist_ok=True)
            if self._settings.audio and samples is not None:
                disk.overwrite(self.folder / f"{entry.id}.wav", to_wav(samples))
            self._save(entry)
            self.prune()
        except OSError as error:  # The result matters more than its record.
            _log.warning("cannot add to the history in %s: %s", self.folder, error.strerror)

    def entries(self) -> list[HistoryEntry]:
        self.prune()
        found = []
        for entry_id in self._ids():
            with suppress(SayagainError):  # It was pruned or damaged meanwhile.
                found.append(self.entry(entry_id))
        return found

    def entry(self, entry_id: str) -> HistoryEntry:
        with suppress(OSError, ValueError):
            if _ID.fullmatch(entry_id) and self._is_recent(entry_id):
                file = self.folder / f"{entry_id}.json"
                entry = msgspec.json.decode(file.read_bytes(), type=HistoryEntry)
                return msgspec.structs.replace(entry, has_audio=file.with_suffix(".wav").exists())
        raise SayagainError(
            "unknown_entry", f"the history has no utterance {entry_id!a}: it may have expired"
        )

    def audio(self, entry_id: str) -> bytes:
        if not self.entry(entry_id).has_audio:
            raise SayagainError("no_audio", "that utterance was kept without audio: set history.audio=true")
        with disk.storing(self.folder):
            return (self.folder / f"{entry_id}.wav").read_bytes()

    def mark_corrected(self, entry_id: str, command: str) -> None:
        with suppress(SayagainError, OSError):  # It may have been pruned while its take was trained.
            self._save(msgspec.structs.replace(self.entry(entry_id), corrected=command))

    def clear(self, entry_id: str | None = None) -> None:
        self._keep_only([] if entry_id is None else list(set(self._ids()) - {self.entry(entry_id).id}))

    def prune(self) -> None:
        """Erase all that the settings do not allow."""
        self._keep_only(list(filter(self._is_recent, self._ids()))[: self._settings.keep])

    def _keep_only(self, ids: list[str]) -> None:
        kept = set(ids)
        for name in disk.listing(self.folder):
            entry_id, _, kind = name.lstrip(".").partition(".")
            if entry_id not in kept or (kind.startswith("wav") and not self._settings.audio):
                with suppress(OSError):
                    (self.folder / name).unlink()

    def _ids(self) -> list[str]:
        """The newest first, with any that another process is writing."""
        stems = {name.lstrip(".").partition(".")[0] for name in disk.listing(self.folder)}
        return sorted(filter(_ID.fullmatch, stems), reverse=True)

    def _is_recent(self, entry_id: str) -> bool:
        return time.time() - int(entry_id[:16]) / 1e6 < 3600 * self._settings.hours

    def _save(self, entry: HistoryEntry) -> None:
        disk.overwrite(self.folder / f"{entry.id}.json", msgspec.json.encode(entry))
