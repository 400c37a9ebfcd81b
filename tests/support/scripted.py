"""A backend that hears what a test tells it to, for tests of what happens after recognition."""

import time

from sayagain import expiry
from sayagain.backend import VocabularyInfo
from sayagain.errors import SayagainError
from sayagain.result import Result
from sayagain.settings import IGNORE, Settings

SENTENCES = """\
language: en
intents:
  heading: {data: [{sentences: ["heading {digit:degrees} [{side}]"]}]}
lists:
  digit: {values: [{in: one, out: "1"}, {in: two, out: "2"}]}
  side: {values: [left, right]}
"""
WHOLE = ("computer", "rest", "confirm", "eject", "gear up", "raise the gear", "stop", "café", IGNORE)


def heard(command, start_s=0.0, **fields):
    """A live result for half a second of speech."""
    said = {"command": command, "best": command, "start_s": start_s, "end_s": start_s + 0.5} | fields
    return expiry.stamped(Result(vocab="cockpit", **said), time.time(), 60)


class Scripted:
    """`script(feed)` yields the results. `feed(seconds)` reads so much audio, and returns the chunks."""

    def __init__(self, script=None):
        self._script = script

    def vocabularies(self):
        commands = dict.fromkeys((*WHOLE, "one"), ())
        info = ("cockpit", commands, Settings(), 1, True, True)
        return [VocabularyInfo(*info, intents=("heading",), word_folders=("one",))]

    def describe(self, vocab):
        if vocab != "cockpit":
            raise SayagainError("unknown_vocabulary", "there is no such vocabulary")
        return self.vocabularies()[0]

    def sentences(self, vocab):
        return SENTENCES

    def recognize(self, vocab, audio, **options):
        return Result(vocab=vocab, reason="unknown_word")

    def listen(self, vocab, chunks, pcm, **options):
        def feed(seconds):
            read = []
            while sum(map(len, read)) < seconds * 2 * pcm.rate_hz:
                read.append(next(chunks))
            return read

        self.options = options
        return self._script(feed)
