-- Adds comments' owners to the day's log, and returns the number and the value of each state that
-- exists. KEYS has the log's open segment, its list of closed ones, a new one, and the states.

local SEGMENT_SIZE = 8000
local call, owners, name, ttl = redis.call, ARGV[1], ARGV[2], ARGV[3]

local function append(key, value)
  call('SET', key, '', 'NX', 'EX', ttl)
  return call('APPEND', key, value)
end

if owners ~= '' and append(KEYS[1], owners) >= SEGMENT_SIZE then
  call('SET', KEYS[3], call('SET', KEYS[1], '', 'KEEPTTL', 'GET'), 'EX', ttl)
  append(KEYS[2], name)
end

local found, keys = {}, KEYS
for number = 4, #keys do
  local state = call('GET', keys[number])
  if state then found[#found + 1] = {number - 4, state} end
end
return found
