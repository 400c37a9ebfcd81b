-- Count one more attempt at a live stream, and return how many there have been.
-- @args name
return redis.call('HINCRBY', $STRIKES, $LIVE .. name, 1)
