-- Give up a home folder's claim on this Redis.
-- @args identity
if redis.call('HGET', $HOME, 'identity') == identity then redis.call('DEL', $HOME) end
