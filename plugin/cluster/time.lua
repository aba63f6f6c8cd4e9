-- Returns Redis's time, the clock of the last batch, and a released node id if asked for one.
local meta, released_ids = KEYS[2], KEYS[3]
return {redis.call('TIME'), redis.call('HGET', meta, 'clock') or '0',
  released_ids and redis.call('SPOP', released_ids) or ''}
