-- Reads and writes one author or thread at a time, for record.lua and forget.lua.
-- The package's docstring describes the keys and the records.
-- Time goes into calls to Redis and into making strings, by the byte, so both are kept few.

local call, pack, unpack = redis.call, struct.pack, struct.unpack
local byte, find, sub, concat = string.byte, string.find, string.sub, table.concat

local HEADER, HEADER_SIZE = '<HBHI4I4HHI4I4I4I4', 33
local BUCKET, BUCKET_SIZE = '<HHI4I4', 12
local RECEIPT, RECEIPT_SIZE = '<c6BHBBI3I3', 17
local PAGE_SIZE = 48 * RECEIPT_SIZE
local STRIKE, DECIDED, FORGOTTEN = 1, 2, 4

local plans, entries, today, ttl = ARGV[1], ARGV[2], tonumber(ARGV[3]), ARGV[4]
local expiry, window = tonumber(ARGV[5]), tonumber(ARGV[6])
local receipt_expiry = expiry % 256

-- The open subject, and how often one of its pages has been found too full.
local key, page_count, forgotten_at, is_changed, has_ttl, overflows
-- While it has only one page: that page, and the receipts to add to it.
local only_page, added
-- The open bucket, and the sums over the other days of its window.
local day, day_expiry, comments, flagged, earlier_comments, earlier_flagged
-- The other buckets as stored, and by day those that have been open since. Splicing each into the
-- string at once would take quadratic time when dates are scattered.
local buckets, newer

-- Buckets ---------------------------------------------------------------------------------------

-- Where the bucket of a day is in `buckets`, or belongs.
local function bucket_position(wanted)
  local low, high = 0, #buckets / BUCKET_SIZE
  while low < high do
    local middle = math.floor((low + high) / 2)
    if unpack('<H', buckets, middle * BUCKET_SIZE + 1) > wanted then
      low = middle + 1
    else
      high = middle
    end
  end
  return low * BUCKET_SIZE + 1
end

local function add_to_window(wanted, its_day, its_expiry, its_comments, its_flagged)
  if its_day == wanted then
    day_expiry, comments, flagged = its_expiry, its_comments, its_flagged
  else
    earlier_comments = earlier_comments + its_comments
    earlier_flagged = earlier_flagged + its_flagged
  end
end

local function open_bucket(wanted)
  if comments > 0 then
    newer = newer or {}
    newer[day] = pack(BUCKET, day, day_expiry, comments, flagged)
  end
  day, day_expiry, comments, flagged, earlier_comments, earlier_flagged = wanted, expiry, 0, 0, 0, 0
  if buckets == '' and not newer then return end
  newer = newer or {}
  for at = bucket_position(wanted), #buckets, BUCKET_SIZE do
    local its_day = unpack('<H', buckets, at)
    if its_day <= wanted - window then break end
    if not newer[its_day] then add_to_window(wanted, unpack(BUCKET, buckets, at)) end
  end
  for its_day = wanted - window + 1, wanted do
    if (newer[its_day] or '') ~= '' then add_to_window(wanted, unpack(BUCKET, newer[its_day])) end
  end
  newer[wanted] = '' -- the open bucket is stored in the header
end

local function merge_newer_buckets()
  local days, parts, from = {}, {}, 1
  for its_day in pairs(newer) do days[#days + 1] = its_day end
  table.sort(days)
  for number = #days, 1, -1 do
    local at = bucket_position(days[number])
    parts[#parts + 1] = sub(buckets, from, at - 1) .. newer[days[number]]
    local is_replaced = at < #buckets and unpack('<H', buckets, at) == days[number]
    from = is_replaced and at + BUCKET_SIZE or at
  end
  buckets = concat(parts) .. sub(buckets, from)
end

local function drop_expired_buckets()
  local kept = {}
  for at = 1, #buckets, BUCKET_SIZE do
    if unpack('<H', buckets, at + 2) > today then
      kept[#kept + 1] = sub(buckets, at, at + BUCKET_SIZE - 1)
    end
  end
  buckets = concat(kept)
  if day_expiry <= today then comments = 0 end
  open_bucket(day)
end

-- Pages -----------------------------------------------------------------------------------------

-- A receipt has its day of expiry modulo 256, and that is never 128 days from today.
local function without_expired(page)
  local at = 1
  while at < #page and (today - byte(page, at + 6)) % 256 < 128 do at = at + RECEIPT_SIZE end
  return at == 1 and page or sub(page, at)
end

local suffixes = {}
local function page_key(number)
  suffixes[number] = suffixes[number] or ':' .. number
  return key .. suffixes[number]
end

local function get_page(number)
  return page_count == 1 and only_page or call('GET', page_key(number)) or ''
end

local function set_page(number, page)
  is_changed = true
  if page_count == 1 then
    only_page = page
  else
    call('SET', page_key(number), without_expired(page), 'EX', ttl)
  end
end

-- The power of two above a page's number.
local function range_of(number)
  local _, bits = math.frexp(number)
  return 2 ^ bits
end

local function page_of(id)
  local range = range_of(page_count - 1)
  local number = unpack('<I4', id) % range
  return number < page_count and number or number - range / 2
end

local function split_next_page()
  local new, range = page_count, range_of(page_count)
  local old = new - range / 2
  local page, stay, move = get_page(old), {}, {}
  for at = 1, #page, RECEIPT_SIZE do
    local half = unpack('<I4', page, at) % range == old and stay or move
    half[#half + 1] = sub(page, at, at + RECEIPT_SIZE - 1)
  end
  page_count, only_page = page_count + 1, ''
  set_page(old, concat(stay))
  set_page(new, concat(move))
end

-- Subjects --------------------------------------------------------------------------------------

local function open_subject()
  local stored = call('GET', key)
  is_changed, has_ttl, newer, added, overflows = false, false, nil, '', 0
  if not stored then
    page_count, only_page, forgotten_at = 1, '', 0
    day, day_expiry, comments, flagged = today, expiry, 0, 0
    earlier_comments, earlier_flagged, buckets = 0, 0, ''
    return
  end
  local written_on, its_window, bucket_count
  written_on, its_window, bucket_count, page_count, forgotten_at,
    day, day_expiry, comments, flagged, earlier_comments, earlier_flagged = unpack(HEADER, stored)
  local buckets_end = HEADER_SIZE + bucket_count * BUCKET_SIZE
  buckets = bucket_count > 0 and sub(stored, HEADER_SIZE + 1, buckets_end) or ''
  only_page = page_count == 1 and sub(stored, buckets_end + 1) or ''
  has_ttl = written_on == today and its_window == window
  if not has_ttl then
    drop_expired_buckets()
    only_page = without_expired(only_page)
  end
end

local function save_subject()
  if not is_changed then return end
  if newer then merge_newer_buckets() end
  local value = pack(HEADER, today, window, #buckets / BUCKET_SIZE, page_count, forgotten_at,
    day, day_expiry, comments, flagged, earlier_comments, earlier_flagged)
    .. buckets .. only_page .. added
  -- Not APPEND, which would leave Redis with twice the room that most subjects need.
  if has_ttl then call('SET', key, value, 'KEEPTTL') else call('SET', key, value, 'EX', ttl) end
end

-- Applies the entries of each subject in KEYS, unless it has other pages than the client has
-- declared. Returns a note for each subject about which the client has something to learn.
local function for_each_entry(apply)
  local notes, first = {}, 0
  for number = 1, #plans / 16 do
    local size, known, wanted, most = unpack('<I4I4I4I4', plans, number * 16 - 15)
    key = KEYS[number]
    open_subject()
    local refused = page_count < known or page_count > most
    if not refused then
      while page_count < wanted do split_next_page() end
      for entry = first, first + size - 1 do apply(entry) end
      save_subject()
    end
    if page_count ~= known or overflows > 0 then
      notes[#notes + 1] = pack('<I4I4I4I4', number - 1, page_count, overflows, refused and 1 or 0)
    end
    first = first + size
  end
  return concat(notes)
end

