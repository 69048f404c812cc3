-- Counts comments in a short window, as `Store.count_recent` describes. KEYS has two slices for
-- each comment: its own and the one before. Returns the counts.

local call, pack, unpack, sub = redis.call, struct.pack, struct.unpack, string.sub
local ITEM, ITEM_SIZE = '<c6dH', 16
local entries, seconds, most, ttl = ARGV[1], tonumber(ARGV[2]), tonumber(ARGV[3]), ARGV[4]
local FULL = most * ITEM_SIZE

local function count_given(slice, id)
  local at = string.find(slice, id, 1, true)
  return at and at % ITEM_SIZE == 1 and unpack('<H', slice, at + 14) or nil
end

local function in_window(slice, last)
  local count = 0
  for at = 7, #slice, ITEM_SIZE do
    local time = unpack('<d', slice, at)
    if time <= last and time > last - seconds then count = count + 1 end
  end
  return count
end

local counts = {}
for number = 1, #KEYS / 2 do
  local id, time = unpack('<c6d', entries, number * 14 - 13)
  local key = KEYS[2 * number - 1]
  local current, previous = call('GET', key) or '', call('GET', KEYS[2 * number]) or ''
  local count = count_given(current, id) or count_given(previous, id)
  if not count then
    count = most
    if #current < FULL then
      count = math.min(most, 1 + in_window(current, time) + in_window(previous, time))
    elseif #current >= 2 * FULL and unpack('<d', current, FULL + 7) <= time then
      current = sub(current, 1, FULL) .. sub(current, FULL + ITEM_SIZE + 1)
    end
    if #current < 2 * FULL then call('SET', key, current .. pack(ITEM, id, time, count), 'EX', ttl) end
  end
  counts[number] = pack('<H', count)
end
return table.concat(counts)
