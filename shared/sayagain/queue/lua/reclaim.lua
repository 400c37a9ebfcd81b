-- Returns {0, entries that this worker itself left unfinished after `after`}, or else {1, one entry from a
-- dead worker}, each with its attempts so far. That one comes alone, so that it alone is blamed if it kills
-- again.
-- @args source, stage, me, after
local function claim(id, attempts)
  local entry = redis.call('XCLAIM', source, stage, me, 0, id, 'RETRYCOUNT', attempts)[1]
  return entry and {id, entry[2], attempts}
end

local own = {}
repeat
  local pending = redis.call('XPENDING', source, stage, '(' .. after, '+', 16, me)
  for _, held in ipairs(pending) do own[#own + 1], after = claim(held[1], held[4]), held[1] end
until #own > 0 or #pending == 0
if #own > 0 then return {0, own} end

for _, consumer in ipairs(redis.call('XINFO', 'CONSUMERS', source, stage)) do
  local name, idle_ms = consumer[2], consumer[6]
  if name ~= me and not alive(name) and idle_ms > $SILENCE_MS / 2 then
    repeat
      local held = redis.call('XPENDING', source, stage, '-', '+', 1, name)[1]
      local entry = held and claim(held[1], held[4] + 1)
      if entry then return {1, {entry}} end
    until not held
    redis.call('XGROUP', 'DELCONSUMER', source, stage, name)
  end
end
return {0, {}}
