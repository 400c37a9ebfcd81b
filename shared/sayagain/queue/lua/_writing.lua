local function fields_of(flat)
  local fields = {}
  for i = 1, #flat, 2 do fields[flat[i]] = flat[i + 1] end
  return fields
end

local function answer(step)
  if step.public == '1' then
    redis.call('XADD', $RESULTS, 'MAXLEN', '~', $KEPT_RESULTS, '*', 'json', step.json)
  end
  local inbox, tag = string.match(step.reply, '^([^/]+)/?(.*)')
  if not inbox then return end
  -- A client names this key. If it holds something else, only that client goes without.
  local key = $REPLY .. inbox
  local kind = redis.call('TYPE', key).ok
  if kind == 'stream' or kind == 'none' then
    redis.call('XADD', key, 'MAXLEN', '~', $KEPT_RESULTS, '*', 'to', tag, 'json', step.json)
    redis.call('EXPIRE', key, $KEPT_REPLIES_S)
  end
end

local function send(step)
  redis.call('XADD', step.stream, '*', 'ticket', step.ticket, 'body', step.body)
end

-- Take an utterance away from every voter.
local function withdraw(id)
  local streams = redis.call('HGET', $BALLOT .. id, 'streams') or $FRAMES
  for stream in string.gmatch(streams, '%S+') do redis.call('XDEL', stream, id) end
  redis.call('DEL', $BALLOT .. id)
  redis.call('ZREM', $POLLS, id)
end

local function close(id)
  local ballot = $BALLOT .. id
  local vocab = redis.call('HGET', ballot, 'vocab')
  if vocab then
    if redis.call('HGET', $HISTORIES, vocab) ~= 'audio' then redis.call('HDEL', ballot, 'audio') end
    redis.call('XADD', $BALLOTS, '*', unpack(redis.call('HGETALL', ballot)))
  end
  withdraw(id)
end

local function in_flight()
  return redis.call('XLEN', $CLIPS) + redis.call('XLEN', $UTTERANCES) + redis.call('XLEN', $FRAMES)
    + redis.call('XLEN', $BALLOTS)
end
