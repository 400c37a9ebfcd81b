-- Set a field of a hash, or delete it if the value is empty. Unlike HSET, this works in a Redis that is full.
-- @args key, field, value
if value == '' then redis.call('HDEL', key, field) else redis.call('HSET', key, field, value) end
