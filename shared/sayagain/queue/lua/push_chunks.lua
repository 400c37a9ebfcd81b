-- Add chunks to live streams. Returns 1 for each that was added, and 0 for each whose stream is full.
-- `fields` is a msgpack list of names and values, and `kind` names the field that holds `body`.
-- @rows name, most_bytes, fleeting, fields, kind, body
-- @admits
local added = {}
for i, chunk in ipairs(rows) do
  local key = $LIVE .. chunk.name
  local length = redis.call('XLEN', key)
  local due = length > 50 and length % 32 == 0 -- Weighing a long stream is costly. A full one stays due.
  if due and redis.call('MEMORY', 'USAGE', key, 'SAMPLES', 0) > tonumber(chunk.most_bytes) then
    added[i] = 0
  else
    -- Live audio would have expired by the time that Redis had restarted, so it stays off the disk.
    redis.set_repl(chunk.fleeting == '1' and redis.REPL_NONE or redis.REPL_ALL)
    redis.call('XADD', key, '*', chunk.kind, chunk.body, unpack(cmsgpack.unpack(chunk.fields)))
    if redis.call('HEXISTS', $OWNERS, chunk.name) == 0 then announce(chunk.name) end
    added[i] = 1
  end
end
return added
