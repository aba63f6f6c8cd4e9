-- Decides a batch's claims and appends it. As this is one script, no loser overwrites a room's
-- last-frame time and no winner dies half-way. KEYS[3] and ARGV[3] onward are the claims: each
-- one's key and the newest time with which it still wins.
local stream, meta, now = KEYS[1], KEYS[2], ARGV[2]
local max_step, is_forced = tonumber(ARGV[#ARGV - 1]), ARGV[#ARGV] == '1'
local last, born, clock, steady = unpack(redis.call('HMGET', meta, 'last', 'born', 'clock', 'steady'))
steady = tonumber(steady) and steady or now
if now - (tonumber(clock) or 0) > max_step and now - steady > 0 then steady = now end
local written = redis.pcall('HSET', meta, 'steady', steady)
local is_full = type(written) == 'table'
if is_full then
  if not written.err:find('OOM ') then return written end
  if not is_forced then return 1 end
  -- A full Redis refuses only a script's first write, and only one that could take memory.
  redis.call('XTRIM', stream, 'MINID', 0)
end
if not last or not born or redis.call('EXISTS', stream) == 0 then
  last = redis.call('XADD', stream, '*', 'prev', '0-0')
  born = last
  redis.call('HSET', meta, 'born', born, 'saved', '')
end
local function is_old(time, limit)
  return time == limit or (tonumber(time) or 0) <= tonumber(limit)
end
local wins = {}
for i, time in ipairs(#KEYS > 2 and redis.call('MGET', unpack(KEYS, 3)) or {}) do
  local key, limit = KEYS[i + 2], ARGV[i + 2]
  wins[i] = is_old(time, limit) and is_old(redis.call('GETSET', key, now), limit) and '1' or '0'
end
-- Each entry names the one before it, so that a reader notices anything that Redis lost.
last = redis.call('XADD', stream, '*', 'prev', last, 'prev_clock', clock or '0',
  'batch', ARGV[1], 'wins', table.concat(wins))
redis.call('HSET', meta, 'last', last, 'clock', now, 'steady', steady)
return {is_full and 1 or 0, last, born, steady}
