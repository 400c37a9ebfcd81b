-- Give up live streams, so that another worker takes them at once.
-- @args me
-- @rows name
for _, row in ipairs(rows) do
  if redis.call('HGET', $OWNERS, row.name) == me then
    redis.call('HSET', $OWNERS, row.name, '')
    announce(row.name)
  end
end
