-- A worker's heartbeat. It stays out of the append-only file, so an idle system does not write to its disk.
-- @args name, worker
redis.set_repl(redis.REPL_NONE)
redis.call('ZADD', $PULSES, now, name)
redis.call('HSET', $WORKERS, name, worker)
for _, gone in ipairs(redis.call('ZRANGEBYSCORE', $PULSES, 0, now - 10 * $SILENCE_MS)) do
  redis.call('ZREM', $PULSES, gone)
  redis.call('HDEL', $WORKERS, gone)
end
