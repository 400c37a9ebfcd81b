-- Returns what each living worker said with its last heartbeat.
local found = {}
for _, name in ipairs(living()) do found[#found + 1] = redis.call('HGET', $WORKERS, name) or nil end
return found
