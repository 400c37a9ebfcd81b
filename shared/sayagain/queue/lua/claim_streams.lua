-- Register the live streams in `rows`, and take a fair share of those without a living owner.
-- Returns the streams kept, and those gained, each with its rank if it is new and with its last owner.
-- @args me, may_take_over, most_streams
-- @rows name
local function kind(name) return redis.call('TYPE', $LIVE .. name).ok end

local ranks, kept, free, gained = {}, {}, {}, {}
for _, row in ipairs(rows) do
  if kind(row.name) == 'stream' and redis.call('HSETNX', $OWNERS, row.name, '') == 1 then
    ranks[row.name] = redis.call('HLEN', $OWNERS)
  end
end
local owners = redis.call('HGETALL', $OWNERS)
if #owners == 0 then return {kept, gained} end

local peers, workers = {}, 1
for _, worker in ipairs(living()) do
  if worker ~= me and worker:find('^endpoint:') then peers[worker], workers = true, workers + 1 end
end
for i = 1, #owners, 2 do
  local owner = owners[i + 1]
  if owner == me then kept[#kept + 1] = owners[i]
  elseif owner == '' or (may_take_over == '1' and not peers[owner]) then free[#free + 1] = i end
end
for _, i in ipairs(free) do
  local name = owners[i]
  local rank = ranks[name] or 0
  if kind(name) ~= 'stream' and kind(name) ~= 'none' then -- A client has put something else under its key.
    redis.call('HDEL', $OWNERS, name)
    redis.call('HDEL', $CHECKPOINTS, name)
  elseif #kept + #gained < #owners / 2 / workers or rank > tonumber(most_streams) then
    redis.call('HSET', $OWNERS, name, me)
    gained[#gained + 1] = {name, rank, owners[i + 1]}
  end
end
return {kept, gained}
