-- Returns, for each stage, how many entries wait for it and the age of the oldest in ms.
-- @rows stage, stream, is_voter
local polls, queues = redis.call('ZRANGE', $POLLS, 0, -1), {}
for i, row in ipairs(rows) do
  local count, oldest = 0, now
  local function see(id) oldest = math.min(oldest, tonumber(string.match(id, '%d+'))) end
  if row.is_voter == '1' then
    for _, id in ipairs(polls) do
      if redis.call('HGET', $BALLOT .. id, row.stage) == '' then count = count + 1; see(id) end
    end
  else
    count = redis.call('XLEN', row.stream)
    if count > 0 then see(redis.call('XRANGE', row.stream, '-', '+', 'COUNT', 1)[1][1]) end
  end
  queues[i] = {count, now - oldest}
end
return queues
