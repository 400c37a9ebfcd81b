"""Every Redis key, which stage reads it, and how long it is kept."""

from sayagain.voters.table import CORE_VOTERS, VOTERS

# What any client may use.
CAPTURE = "sayagain:capture"  # stream of audio files
LIVE = "sayagain:live:"  # + a name: stream of PCM chunks
ANNOUNCE = "sayagain:announce"  # stream of the names of new live streams
RESULTS = "sayagain:results"  # stream of every result
REPLY = "sayagain:reply:"  # + a name: stream of one client's results

# Between the stages. An entry is deleted in the same step that hands it on.
CLIPS = "sayagain:clips"
UTTERANCES = "sayagain:utterances"
FRAMES = "sayagain:frames"
BALLOT = "sayagain:ballot:"  # + the id of a FRAMES entry: hash of the scores so far
POLLS = "sayagain:polls"  # sorted set of open ballots, by when each is due
BALLOTS = "sayagain:ballots"  # stream of closed ballots
DEAD = "sayagain:dead"
HEARD = "sayagain:heard"  # stream of utterances on their way to a vocabulary's history

KEPT_RESULTS, KEPT_RESULTS_S = 100_000, 86_400
KEPT_REPLIES_S = 3_600  # After the last one, for a client that has gone away.
KEPT_DEAD_LETTERS, KEPT_DEAD_BYTES, KEPT_DEAD_S = 1_000, 128 << 20, 86_400
KEPT_HEARD, KEPT_HEARD_S = 256, 3_600  # While the trainer is busy or away.

OWNERS = "sayagain:owners"  # hash: live stream -> the endpoint worker that has it
CHECKPOINTS = "sayagain:checkpoints"  # hash: live stream -> where another worker would resume
STRIKES = "sayagain:strikes"  # hash: live stream -> times that it was begun and not finished

# Written by the trainer.
GENERATION = "sayagain:generation"  # changes whenever MODELS does; absent until the first publication
SCANNED = "sayagain:scanned"  # when the trainer last looked at the home folder, in ms
MODELS = "sayagain:models"  # hash: vocabulary -> the reference of its newest model
MANIFESTS = "sayagain:manifests"  # hash: reference -> manifest
PARTS = "sayagain:parts"  # hash: a part's key -> its arrays
VOCABULARIES = "sayagain:vocabularies"  # hash: vocabulary -> VocabularyInfo
TRAINING = "sayagain:training"  # hash: vocabulary -> Training
VIEWS = "sayagain:views"  # hash: KIND/vocabulary -> its sentences, removals, evaluation or history
HISTORIES = "sayagain:histories"  # hash: vocabulary -> "results" or "audio", if it keeps a history
REQUESTS = "sayagain:requests"  # hash: reply name -> a request that the trainer has not answered

HOME = "sayagain:home"  # hash: the identity of the home folder that this Redis serves, and where it is
PULSES = "sayagain:pulses"  # sorted set: worker, by its last heartbeat in ms
WORKERS = "sayagain:workers"  # hash: worker -> what it said then
SILENCE_MS = 3_000  # three missed heartbeats: the worker's entries and streams pass to others

SOURCES: dict[str, str] = {
    "capture": CAPTURE,
    "endpoint": CLIPS,
    "features": UTTERANCES,
    # Few vocabularies have an optional voter, so it has a stream of its own, and sleeps through the others.
    **{voter: FRAMES if voter in CORE_VOTERS else f"{FRAMES}:{voter}" for voter in VOTERS},
    "vote": BALLOTS,
}
"""The stream that each stage reads, through a consumer group of the stage's name."""

PIPELINE = (*SOURCES, "trainer")
