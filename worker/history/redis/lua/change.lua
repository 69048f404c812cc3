-- Replaces states. ARGV has three values for each key: the state expected, the new one, and its
-- time to live. Returns the number and the value of each state that was not as expected.

local conflicts = {}
for number = 1, #KEYS do
  local expected, new, ttl = ARGV[3 * number - 2], ARGV[3 * number - 1], ARGV[3 * number]
  local stored = redis.call('GET', KEYS[number]) or ''
  if stored ~= expected then
    conflicts[#conflicts + 1] = {number - 1, stored}
  elseif new ~= stored then
    redis.call('SET', KEYS[number], new, 'EX', ttl)
  end
end
return conflicts
