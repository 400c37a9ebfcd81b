-- Move a dead letter to `stream`, with the fields in `rows`, unless another caller has done so.
-- @args letter, stream
-- @rows name, value
local fields = {}
for _, row in ipairs(rows) do fields[#fields + 1], fields[#fields + 2] = row.name, row.value end
if redis.call('XDEL', $DEAD, letter) == 1 then redis.call('XADD', stream, '*', unpack(fields)) end
