-- Erase what has had its time. Returns how many files wait for capture.
for stream, kept_s in pairs({[$RESULTS] = $KEPT_RESULTS_S, [$DEAD] = $KEPT_DEAD_S, [$HEARD] = $KEPT_HEARD_S}) do
  redis.call('XTRIM', stream, 'MINID', string.format('%d', now - 1000 * kept_s))
end
return redis.call('XLEN', $CAPTURE)
