-- Make a consumer group, unless it is there already.
-- @args stream, group, since
local made = redis.pcall('XGROUP', 'CREATE', stream, group, since, 'MKSTREAM')
if made.err and not made.err:find('^BUSYGROUP') then return made end
