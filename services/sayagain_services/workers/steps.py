"""What a worker does with an entry, and the script that makes it happen exactly once.

The contract: a step takes effect only if its XACK returns 1, and in the same atomic script. So of all the
workers that ever hold an entry (one that died, one that froze and woke, one that took it over), the first
to finish writes, and the others write nothing.
"""

from typing import Any, NamedTuple

from sayagain.queue import keys
from sayagain.queue.link import Command, Script
from sayagain.queue.messages import Ticket, pack
from sayagain.result import Result
from sayagain.settings import Voter

KEPT_RESULTS = 100_000
KEPT_RESULTS_S = 86_400
KEPT_REPLIES_S = 3_600  # After the last one, for a client that has gone away.
KEPT_DEAD_LETTERS = 1_000
KEPT_DEAD_BYTES = 128 << 20

_WIDTH = 6  # A step's name and arguments.

_WRITING = f"""
local function reply(address, json)
  local inbox, tag = string.match(address, '^([^/]+)/?(.*)')
  if not inbox then return end
  redis.call('XADD', $REPLY .. inbox, 'MAXLEN', '~', {KEPT_RESULTS}, '*', 'to', tag, 'json', json)
  redis.call('EXPIRE', $REPLY .. inbox, {KEPT_REPLIES_S})
end
local function answer(json, address, public)
  if public == '1' then redis.call('XADD', $RESULTS, 'MAXLEN', '~', {KEPT_RESULTS}, '*', 'json', json) end
  reply(address, json)
end
local function send(stream, ticket, body)
  redis.call('XADD', stream, '*', 'ticket', ticket, 'body', body)
end
local function forget(id)
  redis.call('DEL', $BALLOT .. id)
  redis.call('ZREM', $POLLS, id)
end
local function close(id)
  local ballot = redis.call('HGETALL', $BALLOT .. id)
  if #ballot > 0 then redis.call('XADD', $BALLOTS, '*', unpack(ballot)) end
  redis.call('XDEL', $FRAMES, id)
  forget(id)
end
local function in_flight()
  return redis.call('XLEN', $CLIPS) + redis.call('XLEN', $UTTERANCES) + redis.call('XLEN', $FRAMES)
    + redis.call('XLEN', $BALLOTS)
end
"""


def writing_script(source: str) -> Script:
    """A script that may call the functions above."""
    return Script(_WRITING + source)


# The reply is the time, the utterances in flight, and for each step WRITTEN, TOO_LATE or OUTDATED.
WRITTEN, TOO_LATE, OUTDATED = 1, 0, -1
_HOP = writing_script(f"""
local source, stage, generation = ARGV[1], ARGV[2], ARGV[3]
local outdated = generation ~= '' and generation ~= redis.call('GET', $GENERATION)

local function hop(id, step, a, b, c, d, e)
  if step == 'shed' then
    if redis.call('XDEL', source, id) == 0 then return {TOO_LATE} end
    answer(a, b, c)
    return {WRITTEN}
  end
  if outdated or (step == 'answer' and d ~= '' and now > tonumber(d)) then return {OUTDATED} end
  if redis.call('XACK', source, stage, id) == 0 then return {TOO_LATE} end
  if step == 'score' then
    local ballot = $BALLOT .. id
    if a ~= '' and redis.call('HGET', ballot, stage) == '' then
      redis.call('HSET', ballot, stage, a)
      if redis.call('HINCRBY', ballot, 'left', -1) == 0 then close(id) end
    elseif redis.call('EXISTS', ballot) == 0 then
      redis.call('XDEL', source, id)
    end
    return {WRITTEN}
  end
  local letter = step == 'bury' and redis.call('XRANGE', source, id, id)[1]
  if redis.call('XDEL', source, id) == 0 then return {TOO_LATE} end
  if step == 'send' then
    send(a, b, c)
  elseif step == 'poll' then
    id = redis.call('XADD', $FRAMES, '*', 'ticket', a, 'body', b)
    local fields, left = {{'ticket', a, 'body', c}}, 0
    for voter in string.gmatch(d, '%w+') do
      fields[#fields + 1], fields[#fields + 2], left = voter, '', left + 1
    end
    redis.call('HSET', $BALLOT .. id, 'left', left, 'asked', left, unpack(fields))
    redis.call('ZADD', $POLLS, e, id)
  else
    answer(a, b, c)
  end
  if letter then
    if source == $FRAMES then forget(id) end
    -- A client's entry may have any number of fields, and Lua can pass only so many.
    redis.call('XADD', $DEAD, 'MAXLEN', {KEPT_DEAD_LETTERS}, '*', 'dead:stage', stage, 'dead:result', a,
      unpack(letter[2], 1, math.min(#letter[2], 200)))
    while redis.call('MEMORY', 'USAGE', $DEAD, 'SAMPLES', 0) > {KEPT_DEAD_BYTES} do
      redis.call('XTRIM', $DEAD, 'MAXLEN', redis.call('XLEN', $DEAD) - 1)
    end
  end
  return {WRITTEN}
end

local outcomes = {{}}
for i = 4, #ARGV, {_WIDTH + 1} do outcomes[#outcomes + 1] = hop(unpack(ARGV, i, i + {_WIDTH})) end
return {{now, stage == 'capture' and in_flight() or 0, outcomes}}
""")


class Step(NamedTuple):
    arguments: tuple[Any, ...]
    result: Result | None = None
    received_s: float = 0.0


def hop(stage: str, generation: bytes | None, steps: list[tuple[bytes, Step]]) -> Command:
    """With a `generation`, nothing is written if a model has been published since."""
    arguments: list[Any] = [keys.SOURCES[stage], stage, generation or b""]
    for entry_id, step in steps:
        arguments += (entry_id, *step.arguments, *[b""] * (_WIDTH - len(step.arguments)))
    return _HOP(*arguments)


def send(stream: str, ticket: bytes, body: object) -> Step:
    return Step((b"send", stream, ticket, pack(body)))


def poll(ticket: bytes, frames: object, heard: object, voters: list[Voter], due_s: float | None) -> Step:
    """Show the frames to the recognizers, and open a ballot for their scores."""
    due_ms = "+inf" if due_s is None else round(1000 * due_s)
    return Step((b"poll", ticket, pack(frames), pack(heard), ",".join(voters), due_ms))


def score(scores: object) -> Step:
    """The last score closes the ballot."""
    return Step((b"score", pack(scores)))


ABSTAIN = Step((b"score",))  # from a voter that was not asked
FAILED = pack(None)
NO_SCORE = Step((b"score", FAILED))


def answer(ticket: Ticket, result: Result, how: bytes = b"answer") -> Step:
    """`how` may also be b"bury", which keeps a dead letter, or b"shed", for an entry that no one has read."""
    expires = result.command is not None and result.expires_at is not None
    deadline_ms = int(1000 * (result.expires_at or 0)) if expires else b""
    return Step(
        (how, result.to_json(), ticket.reply, int(not ticket.private), deadline_ms), result, ticket.received_s
    )
