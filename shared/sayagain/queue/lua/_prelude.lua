local time = redis.call('TIME')
local now = time[1] * 1000 + math.floor(time[2] / 1000)

-- A pulse from the future was given before the clock stepped back, and proves nothing.
local function alive(worker)
  return math.abs((tonumber(redis.call('ZSCORE', $PULSES, worker)) or 0) - now) < $SILENCE_MS
end

local function living()
  return redis.call('ZRANGEBYSCORE', $PULSES, now - $SILENCE_MS, now + $SILENCE_MS)
end

local function announce(name)
  redis.call('XADD', $ANNOUNCE, 'MAXLEN', '~', 1000, '*', 'stream', name)
end
