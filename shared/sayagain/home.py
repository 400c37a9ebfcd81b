"""sayagain in process: the vocabularies of one home folder, and the stages called in a row."""

import time
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property, partial
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING

from msgspec.structs import replace

from sayagain import limits
from sayagain.audio.decode import decode
from sayagain.audio.files import printable, read_audio
from sayagain.audio.pcm import PcmDecoder
from sayagain.audio.signal import PcmFormat
from sayagain.audio.stream import pcm_format, timed
from sayagain.backend import Progress
from sayagain.errors import SayagainError
from sayagain.result import Failure, Result
from sayagain.vocabulary.library import Library
from sayagain.vocabulary.names import clean_name

if TYPE_CHECKING:
    from sayagain.engine import Engine


class Home(Library):
    """A `Backend` that needs no Redis."""

    @cached_property
    def _engines(self) -> dict[str, tuple[object, Engine]]:
        return {}

    def engine(self, vocab: str, progress: Progress | None = None) -> Engine:
        """The newest model, loaded. One that is missing or out of date is rebuilt first."""
        stamp = self.store.stamp(vocab)
        loaded = self._engines.get(vocab)
        if loaded is not None and loaded[0] == stamp:
            return loaded[1]
        self._engines.pop(vocab, None)
        model = self.keeper.current(vocab)
        if model is None:
            with self.store.editing(vocab):  # A change may be half-way through its last renames.
                model = self.keeper.current(vocab)
        if model is None:
            model = self.keeper.finish(vocab, progress)
        elif not model.manifest.complete and loaded is None and not self.keeper.is_training(vocab):
            self._finish_later(model.manifest.vocab)  # Its trainer was stopped.
        from sayagain.engine import Engine

        engine = Engine(model)
        self._engines[vocab] = stamp, engine
        return engine

    def recognize(
        self,
        vocab: str,
        audio: bytes | str | Path,
        *,
        voters: Sequence[str] | None = None,
        noise_channel: int | None = None,
        private: bool = False,
    ) -> Result:
        file = None if isinstance(audio, bytes) else printable(audio)
        try:
            engine = self.engine(vocab)
            clip = decode(read_audio(audio), noise_channel, name=file or "the audio")
            return replace(engine.recognize(clip, voters), file=file)
        except SayagainError as error:
            return Result(file=file, vocab=printable(vocab), error=Failure(error.code, error.message))

    def recognize_all(
        self,
        vocab: str,
        files: Iterable[bytes | str | Path],
        *,
        voters: Sequence[str] | None = None,
        noise_channel: int | None = None,
        private: bool = False,
    ) -> Iterator[Result]:
        return map(partial(self.recognize, vocab, voters=voters, noise_channel=noise_channel), files)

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
        """Each utterance is judged by the model that is newest when it ends."""
        from sayagain.endpoint.live import Segmenter
        from sayagain.vote import choose_voters

        manifest = self.engine(vocab).manifest
        choose_voters(manifest, voters)
        stream = None if name is None else clean_name(name, "stream")
        if live:
            self._warm_up(vocab, voters)
        decoder = PcmDecoder(pcm_format(pcm.rate_hz, pcm.channels, pcm.noise_channel))
        segmenter = Segmenter(manifest.endpoint)
        for chunk, heard_at in timed(chain(chunks, [b""]), pcm):
            segmenter.endpoint = self.engine(vocab).manifest.endpoint
            if chunk:
                utterances = segmenter.feed(decoder.feed(chunk))
            else:
                utterances = segmenter.feed(decoder.flush()) + segmenter.flush()
            for utterance in utterances:
                result = replace(self.engine(vocab).judge(utterance, voters), stream=stream)
                yield _with_deadline(result, heard_at) if live else result

    def _warm_up(self, vocab: str, voters: Sequence[str] | None) -> None:
        """Load the compiled code now, so that the first command is answered as fast as the rest."""
        vocabulary = self.store.read(vocab)
        for command in vocabulary.commands[:1]:
            self.recognize(
                vocab, self.store.take_file(vocab, command, vocabulary.takes[command][0]), voters=voters
            )


def _with_deadline(result: Result, heard_at: float) -> Result:
    now = time.time()
    result = replace(result, expires_at=min(heard_at, now) + limits.LIVE_DEADLINE_S)
    late = result.command is not None and now - heard_at > limits.LIVE_DEADLINE_S
    return replace(result, command=None, reason="expired") if late else result
