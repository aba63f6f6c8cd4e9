-- Saves snapshots, forgets old deletions and trims the Stream. ARGV[6] onward are topics and
-- snapshots. Deleted rooms come first, and KEYS[5] onward are their last-frame times.
local stream, meta, rooms, deleted = unpack(KEYS, 1, 4)
local position, order, trim_to, now, horizon = unpack(ARGV, 1, 5)
-- Snapshots only move forward, and only from a broker that read this very Stream. So two brokers
-- may save at once, and none needs a lease.
if #redis.call('XRANGE', stream, position, position) == 0
  or (redis.call('HGET', meta, 'saved') or '') > order then return 0 end
-- This trims nothing, but gets the script past a full Redis (see append.lua).
redis.call('XTRIM', stream, 'MINID', 0)
redis.call('HSET', meta, 'saved', order)
local living = {}
for i = 1, (#ARGV - 5) / 2 do
  local topic, time_key = ARGV[4 + 2 * i], KEYS[4 + i]
  if time_key then
    redis.call('ZADD', deleted, now, topic)
    redis.call('PEXPIRE', time_key, 60000)
  else
    living[#living + 1] = topic
  end
end
if #ARGV > 5 then redis.call('HSET', rooms, unpack(ARGV, 6)) end
if #living > 0 then redis.call('ZREM', deleted, unpack(living)) end
local old = redis.call('ZRANGEBYSCORE', deleted, '-inf', horizon, 'LIMIT', 0, 2000)
if #old > 0 then
  redis.call('HDEL', rooms, unpack(old))
  redis.call('ZREM', deleted, unpack(old))
end
redis.call('XTRIM', stream, 'MINID', trim_to)
return 1
