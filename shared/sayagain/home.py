"""sayagain in process: the vocabularies of one home folder, and the stages called in a row."""

import time
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property, partial
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from msgspec.structs import replace

from sayagain import expiry
from sayagain.audio.clock import GAP
from sayagain.audio.decode import decode
from sayagain.audio.files import printable, read_audio
from sayagain.audio.pcm import PcmDecoder
from sayagain.audio.signal import PcmFormat
from sayagain.audio.stream import pcm_format, timed
from sayagain.backend import Progress
from sayagain.demo import TAKES
from sayagain.errors import SayagainError
from sayagain.result import Failure, Result
from sayagain.vocabulary.history import History
from sayagain.vocabulary.library import Library
from sayagain.vocabulary.names import clean_name

if TYPE_CHECKING:
    from sayagain.engine import Engine

_FOLLOW_EVERY_S = 0.5  # a stream looks for a new model; at every chunk, that would double its CPU in silence
_LOST_AUDIO = Failure("lost_audio", "some audio was lost: say the command again")


class _Loaded(NamedTuple):
    stamp: object
    engine: Engine
    history: History


class Home(Library):
    """A `Backend` that needs no Redis."""

    @cached_property
    def _loaded(self) -> dict[str, _Loaded]:
        return {}

    def engine(self, vocab: str, progress: Progress | None = None) -> Engine:
        """The newest model, loaded. One that is missing or out of date is rebuilt first."""
        return self._load(vocab, progress).engine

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
            _, engine, history = self._load(vocab)
            clip = decode(read_audio(audio), noise_channel, name=file or "the audio")
            result = replace(engine.recognize(clip, voters), file=file)
        except SayagainError as error:
            return Result(file=file, vocab=printable(vocab), error=Failure(error.code, error.message))
        history.add(result, clip.samples, time.time())
        return result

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
        segmenter, look_at = Segmenter(manifest.endpoint), 0.0
        for chunk, heard_at in timed(chain(chunks, [b""]), pcm):
            if time.monotonic() >= look_at:
                engine, look_at = self.engine(vocab), time.monotonic() + _FOLLOW_EVERY_S
                segmenter.endpoint, segmenter.patience = engine.manifest.endpoint, engine.patience
            if chunk:
                utterances = segmenter.feed(decoder.feed(chunk))
            else:
                utterances = segmenter.feed(decoder.flush()) + segmenter.flush()
            if chunk is GAP:  # Half a word, or two halves joined, could pass for another command.
                yield Result(stream=stream, vocab=manifest.vocab, error=_LOST_AUDIO)
                continue
            for utterance in utterances:
                _, engine, history = self._load(vocab)
                result = replace(engine.judge(utterance, voters), stream=stream)
                if live:
                    result = expiry.stamped(result, min(heard_at, time.time()), expiry.LIVE_DEADLINE_S)
                history.add(result, utterance.samples, time.time())
                yield expiry.unless_expired(result, time.time())

    def _load(self, vocab: str, progress: Progress | None = None) -> _Loaded:
        stamp = self.store.stamp(vocab)
        if (loaded := self._loaded.get(vocab)) is not None and loaded.stamp == stamp:
            return loaded
        self._loaded.pop(vocab, None)
        if loaded is None:
            self.store.tidy(vocab)
        model = self.keeper.current(vocab)
        if model is None:
            with self.store.editing(vocab):  # A change may be half-way through its last renames.
                model = self.keeper.current(vocab)
        rebuilt = model is None and loaded is not None
        if rebuilt:  # Someone may be speaking, and cannot wait for the slow voters.
            self.keeper.refresh(vocab)
            model = self.keeper.current(vocab)
        if model is None:
            model = self.keeper.finish(vocab, progress)
        elif not model.manifest.complete and (rebuilt or not loaded) and not self.keeper.is_training(vocab):
            self._finish_later(model.manifest.vocab)  # Its trainer was stopped, or it has none yet.
        from sayagain.engine import Engine

        self._loaded[vocab] = loaded = _Loaded(stamp, Engine(model), self.history_of(vocab))
        return loaded

    def _warm_up(self, vocab: str, voters: Sequence[str] | None) -> None:
        """Load the compiled code now, so that the first command is answered as fast as the rest."""
        self.engine(vocab).recognize(decode(min(TAKES.glob("*/*"))), voters)
