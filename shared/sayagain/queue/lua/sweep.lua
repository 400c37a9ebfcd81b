-- Close the ballots that have waited long enough. Live audio no longer waits for the voters in `away`, nor
-- files for those in `gone`. A ballot with no score has nothing to decide with: a file's stays open, and a
-- live one stays for `spare_ms` after it is due.
-- @args spare_ms, away, gone
-- @uses writing
local polls = redis.call('ZRANGEBYSCORE', $POLLS, '-inf', away .. gone == '' and now or '+inf', 'WITHSCORES')
for i = 1, #polls, 2 do
  local id, due = polls[i], polls[i + 1] ~= 'inf' and tonumber(polls[i + 1])
  local ballot, excused = $BALLOT .. id, 0
  local left, asked = unpack(redis.call('HMGET', ballot, 'left', 'asked'))
  for voter in string.gmatch(due and away or gone, '[^,]+') do
    if redis.call('HGET', ballot, voter) == '' then excused = excused + 1 end
  end
  local enough = excused == tonumber(left) or (due and now >= due)
  if not left or (enough and left ~= asked) or (due and now > due + spare_ms) then close(id) end
end
