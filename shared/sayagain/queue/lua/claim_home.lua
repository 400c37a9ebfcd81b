-- Claim this Redis for one home folder. Returns the place of a rival, if one holds the claim.
-- Like the heartbeats, the claim stays out of the append-only file.
-- @args identity, place, lapse_s
local holder = redis.call('HMGET', $HOME, 'identity', 'place')
if holder[1] and holder[1] ~= identity then return holder[2] end
redis.set_repl(redis.REPL_NONE)
redis.call('HSET', $HOME, 'identity', identity, 'place', place)
redis.call('EXPIRE', $HOME, lapse_s)
