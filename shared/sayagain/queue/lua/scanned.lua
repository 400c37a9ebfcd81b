-- The trainer has looked at the whole home folder. `generation` is empty unless it had to publish everything.
-- @args at, generation
if generation ~= '' then redis.call('SET', $GENERATION, generation) end
redis.set_repl(redis.REPL_NONE)  -- Twice a second, this would fill the append-only file.
redis.call('SET', $SCANNED, at)
