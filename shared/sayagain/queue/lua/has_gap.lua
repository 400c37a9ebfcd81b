-- Returns 1 if results that came after the entry id `after` may have been trimmed or lost.
-- @args after
-- @uses writing
if after == '0' or after == '0-0' then return 0 end
if #redis.call('XRANGE', $RESULTS, after, after) > 0 then return 0 end
if redis.call('EXISTS', $RESULTS) == 0 then return 1 end
local newest = fields_of(redis.call('XINFO', 'STREAM', $RESULTS))['last-generated-id']
if newest == after then return 0 end
-- The id is from another Redis, or from before the clock stepped back. New results would never pass it.
if tonumber(after:match('%d+')) > math.max(now, tonumber(newest:match('%d+'))) then return 1 end
-- An id may also be a time, which lies between two results.
return #redis.call('XREVRANGE', $RESULTS, after, '-', 'COUNT', 1) > 0 and 0 or 1
