-- Write the steps of live streams that this worker owns. Each stream's rows end in a `save`, which drops
-- the chunks before `keep` and stores the checkpoint. Returns the utterances in flight and, for each save,
-- 1 if the stream goes on, 0 if it is over, and -1 if it is another worker's.
-- @args me
-- @rows name, action, stream, ticket, body, json, reply, public, keep, checkpoint
-- @uses writing
local function save(step)
  local key = $LIVE .. step.name
  redis.call('XTRIM', key, 'MINID', step.keep)
  redis.call('HDEL', $STRIKES, key)
  if step.checkpoint ~= '' then
    redis.call('HSET', $CHECKPOINTS, step.name, step.checkpoint)
    return 1
  end
  redis.call('HDEL', $CHECKPOINTS, step.name)
  if redis.call('XLEN', key) > 0 then return 1 end
  redis.call('DEL', key)
  redis.call('HDEL', $OWNERS, step.name)
  return 0
end

local outcomes = {}
for _, step in ipairs(rows) do
  local owned = redis.call('HGET', $OWNERS, step.name) == me
  if step.action == 'save' then outcomes[#outcomes + 1] = owned and save(step) or -1
  elseif owned and step.action == 'send' then send(step)
  elseif owned then answer(step) end
end
return {in_flight(), outcomes}
