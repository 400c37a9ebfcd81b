-- Acknowledge each entry and write what follows from it. See workers/steps.py for the actions.
-- Returns the time, the utterances in flight (for capture), and each row's outcome.
-- @args source, stage, generation
-- @rows id, action, stream, ticket, body, heard, vocab, voters, waveform, due_ms, json, reply, public
-- @uses writing
local WRITTEN, TOO_LATE, OUTDATED = 1, 0, -1
local outdated = generation ~= '' and generation ~= redis.call('GET', $GENERATION)

local function score(step)
  local ballot = $BALLOT .. step.id
  if step.body ~= '' and redis.call('HGET', ballot, stage) == '' then
    redis.call('HSET', ballot, stage, step.body)
    if redis.call('HINCRBY', ballot, 'left', -1) == 0 then close(step.id) end
  elseif redis.call('EXISTS', ballot) == 0 then
    redis.call('XDEL', source, step.id)
  end
end

-- `voters` lists VOTER=STREAM. A voter with a stream of its own gets the frames there, under the same id.
local function poll(step, entry)
  local id = redis.call('XADD', $FRAMES, '*', 'ticket', step.ticket, 'body', step.body)
  local ballot, asked, streams = {'ticket', step.ticket, 'body', step.heard, 'vocab', step.vocab}, 0, $FRAMES
  for voter, stream in string.gmatch(step.voters, '([^=%s]+)=(%S+)') do
    ballot[#ballot + 1], ballot[#ballot + 2], asked = voter, '', asked + 1
    if stream ~= $FRAMES then
      redis.call('XADD', stream, id, 'ticket', step.ticket, 'body', step.body)
      streams = streams .. ' ' .. stream
    end
  end
  if entry then ballot[#ballot + 1], ballot[#ballot + 2] = 'audio', fields_of(entry).body end
  redis.call('HSET', $BALLOT .. id, 'left', asked, 'asked', asked, 'streams', streams, unpack(ballot))
  redis.call('ZADD', $POLLS, step.due_ms, id)
end

local function bury(step, entry)
  local audio = ''
  if source:find($FRAMES, 1, true) == 1 then
    audio = redis.call('HGET', $BALLOT .. step.id, 'audio') or ''
    withdraw(step.id)
  end
  -- A client's entry may have any number of fields, and Lua can pass only so many.
  redis.call('XADD', $DEAD, 'MAXLEN', $KEPT_DEAD_LETTERS, '*', 'dead:stage', stage, 'dead:result', step.json,
    'dead:audio', audio, unpack(entry, 1, math.min(#entry, 200)))
  redis.call('EXPIRE', $DEAD, $KEPT_DEAD_S) -- Even if no worker is left to trim them.
  while redis.call('MEMORY', 'USAGE', $DEAD, 'SAMPLES', 0) > $KEPT_DEAD_BYTES do
    redis.call('XTRIM', $DEAD, 'MAXLEN', redis.call('XLEN', $DEAD) - 1)
  end
end

local function remember(step, entry)
  local audio = entry and fields_of(entry).audio or ''
  redis.call('XADD', $HEARD, 'MAXLEN', $KEPT_HEARD, '*', 'json', step.json, 'audio', audio)
  redis.call('EXPIRE', $HEARD, $KEPT_HEARD_S)
end

local function hop(step)
  local id, action = step.id, step.action
  -- Redis undoes nothing when a script fails. So fail here, with the entry whole, if it has nowhere to go.
  if step.stream ~= '' then redis.call('XLEN', step.stream) end
  if step.public == '1' then redis.call('XLEN', $RESULTS) end
  local history = step.vocab ~= '' and redis.call('HGET', $HISTORIES, step.vocab)
  if action ~= 'shed' then
    if outdated or (action == 'answer' and step.due_ms ~= '' and now > tonumber(step.due_ms)) then
      return OUTDATED
    end
    if redis.call('XACK', source, stage, id) == 0 then return TOO_LATE end
  end
  if action == 'score' then
    score(step)
    return WRITTEN
  end
  -- Audio is copied only if someone will read it, since that is most of what a hop costs Redis.
  local needed = action == 'bury' or step.waveform == '1' or history == 'audio'
  local found = needed and redis.call('XRANGE', source, id, id)[1]
  local entry = found and found[2]
  if redis.call('XDEL', source, id) == 0 then return TOO_LATE end
  if action == 'send' then
    send(step)
  elseif action == 'poll' then
    poll(step, entry)
  else
    answer(step)
    if action == 'bury' then bury(step, entry) elseif history then remember(step, entry) end
  end
  return WRITTEN
end

local outcomes = {}
for i, step in ipairs(rows) do outcomes[i] = hop(step) end
return {now, stage == 'capture' and in_flight() or 0, outcomes}
