-- Returns 1 if results that came after the entry id `after` may have been trimmed or lost.
-- @args after
-- @uses writing
if after == '0' then return 0 end
if #redis.call('XRANGE', $RESULTS, after, after) > 0 then return 0 end
if redis.call('EXISTS', $RESULTS) == 0 then return 1 end
local newest = fields_of(redis.call('XINFO', 'STREAM', $RESULTS))['last-generated-id']
if newest == after then return 0 end
-- An id may also be a time, which lies between two results.
return #redis.call('XREVRANGE', $RESULTS, after, '-', 'COUNT', 1) > 0 and 0 or 1
