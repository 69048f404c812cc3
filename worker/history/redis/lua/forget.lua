-- Forgets an author as of the one entry's time, and returns the ids of their comments. Of each
-- receipt only the id stays, so that a redelivery is known for what it is even with a new time.

local ids = {}

local function apply()
  local time = math.floor(unpack('<d', entries))
  local is_news = time > forgotten_at
  if is_news then
    buckets, newer, comments, forgotten_at = '', nil, 0, time
    open_bucket(today)
  end
  for number = 0, page_count - 1 do
    local page, blanks = get_page(number), {}
    for at = 1, #page, RECEIPT_SIZE do
      local id, _, _, _, state = unpack(RECEIPT, page, at)
      if is_news or state == FORGOTTEN then ids[#ids + 1] = id end
      blanks[#blanks + 1] = pack(RECEIPT, id, receipt_expiry, 0, 0, FORGOTTEN, 0, 0)
    end
    if is_news then set_page(number, concat(blanks)) end
  end
end

local notes = for_each_entry(apply)
return {notes, ids}
