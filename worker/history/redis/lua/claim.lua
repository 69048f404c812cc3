-- Stores a value under each key that has none or, if told to replace, under every key. The values
-- have one size, and come and go as one string. Returns those that stand.

local values, ttl, replace = ARGV[1], ARGV[2], ARGV[3] == '1'
local call, sub, size, standing = redis.call, string.sub, #values / #KEYS, {}
for number = 1, #KEYS do
  local value = sub(values, (number - 1) * size + 1, number * size)
  if replace then
    call('SET', KEYS[number], value, 'EX', ttl)
  else
    value = call('SET', KEYS[number], value, 'NX', 'GET', 'EX', ttl) or value
  end
  standing[number] = value
end
return table.concat(standing)
