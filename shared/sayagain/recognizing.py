"""Recognition, in process (`Home`) and through the workers (`Client`) alike."""

from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Protocol

if TYPE_CHECKING:
    from sayagain.audio.signal import PcmFormat
    from sayagain.result import Result


def voter_list(text: str | None) -> list[str] | None:
    """The names in "hmm, dtw". No names means every voter."""
    return [name for part in (text or "").split(",") if (name := part.strip())] or None


class Recognizing(Protocol):
    """A `private` result reaches only the caller, and no outlet. In process, every result is private."""

    def recognize(
        self,
        vocab: str,
        audio: bytes | str | Path,
        *,
        voters: Sequence[str] | None = None,
        noise_channel: int | None = None,
        private: bool = False,
    ) -> Result:
        """Push-to-talk: one result for an audio file's bytes or path."""

    def recognize_all(
        self,
        vocab: str,
        files: Iterable[bytes | str | Path],
        *,
        voters: Sequence[str] | None = None,
        noise_channel: int | None = None,
        private: bool = False,
    ) -> Iterator[Result]:
        """One result a file, in order."""

    def listen(
        self,
        vocab: str,
        chunks: Iterable[bytes],
        pcm: PcmFormat,
        *,
        voters: Sequence[str] | None = None,
        live: bool = True,
        name: str | None = None,
        private: bool = False,
    ) -> Iterator[Result]:
        """Continuous: one result an utterance. An empty chunk, or the last one, ends the utterance at once.

        Pass `live=False` for a recording, whose commands are never rejected for being late. `name` becomes
        each result's `stream`.
        """
