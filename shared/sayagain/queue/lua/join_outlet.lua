-- Give an outlet its place in the results. A consumer named after Redis's run id marks a relay that began in
-- this run of Redis and has not stopped: only its successor may send what is in the stream already.
-- @args group, run_id, starting
local consumers, resuming = redis.pcall('XINFO', 'CONSUMERS', $RESULTS, group), starting == '0'
for _, consumer in ipairs(consumers) do resuming = resuming or consumer[2] == run_id end
if consumers.err then
  redis.call('XGROUP', 'CREATE', $RESULTS, group, resuming and '0' or '$$', 'MKSTREAM')
elseif not resuming then
  redis.call('XGROUP', 'DESTROY', $RESULTS, group)
  redis.call('XGROUP', 'CREATE', $RESULTS, group, '$$')
end
redis.call('XGROUP', 'CREATECONSUMER', $RESULTS, group, run_id)
