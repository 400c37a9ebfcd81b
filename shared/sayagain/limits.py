"""Every size that sayagain refuses to go past. Each lies well above what real use brings."""

from sayagain.errors import SayagainError

MIB = 1 << 20

MAX_CLIP_S = 60  # one take, or one push-to-talk file; `listen` takes any length
MAX_AUDIO_BYTES = 64 * MIB  # holds MAX_CLIP_S of 96 kHz stereo float
MIN_RATE_HZ = 8_000
MAX_RATE_HZ = 192_000
MAX_CHANNELS = 8

MAX_NAME_CHARS = 100
MAX_VOCABULARIES = 1_000
MAX_COMMANDS = 1_000  # in one vocabulary
MAX_TAKES = 200  # of one command
MAX_VOCABULARY_S = 36_000  # training holds every take in memory
MAX_VOCABULARY_BYTES = 1024 * MIB
MAX_INDEX_BYTES = 64 * MIB  # an archive's list of MAX_COMMANDS times MAX_TAKES takes
MAX_ARCHIVE_BYTES = MAX_VOCABULARY_BYTES + 2 * MAX_INDEX_BYTES  # so that every export can be imported
MAX_SENTENCES_BYTES = MIB  # of sentences.yaml

UNDO_S = 86_400  # a removal can be undone for this long
MAX_HISTORY = 1_000  # utterances in one vocabulary's history
MAX_HISTORY_HOURS = 720

MAX_STREAMS = 1_000  # live streams on one Redis


def check_size(name: str, size_bytes: int, limit_bytes: int = MAX_AUDIO_BYTES) -> None:
    if size_bytes > limit_bytes:
        raise SayagainError("too_large", f"{name} is larger than the limit of {limit_bytes // MIB} MiB")
