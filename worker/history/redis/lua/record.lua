-- Counts comments, and sets or clears their strikes. Returns the receipt of each, in order.

local ENTRY, ENTRY_SIZE = '<c6HBBd', 18
local KEEP_STRIKE, SET_STRIKE = 0, 1
local COUNTED, MOST_SEEN = 2, 2 ^ 24 - 1
local NO_RECEIPT = string.rep('\0', RECEIPT_SIZE)

local function position_in(page, id)
  local at = find(page, id, 1, true)
  while at and at % RECEIPT_SIZE ~= 1 do at = find(page, id, at + 1, true) end
  return at
end

local function first_sight(id, its_day, state)
  if its_day ~= day then open_bucket(its_day) end
  local seen_comments, seen_flagged = earlier_comments + comments, earlier_flagged + flagged
  if seen_comments > MOST_SEEN then
    seen_comments, seen_flagged = MOST_SEEN, math.min(seen_flagged, MOST_SEEN)
  end
  comments, flagged = comments + 1, flagged + state % 2
  return pack(RECEIPT, id, receipt_expiry, its_day, COUNTED, state, seen_comments, seen_flagged)
end

-- The time of a decision that 0.2.0 stored in a receipt's stamp.
local function decided_at(page, id)
  local last = byte(id, 6)
  local at = position_in(page, sub(id, 1, 5) .. string.char(last + 1 - last % 2 * 2))
  return at and unpack('<d', page, at + 9) or 0
end

local function revised(old, page, id, its_day, change, is_decision, time)
  local _, _, counted_on, counted, before, seen_comments, seen_flagged = unpack(RECEIPT, old)
  if before == FORGOTTEN then return old end
  local state = before
  local is_open = before < DECIDED or (is_decision and time >= decided_at(page, id))
  if is_open and change ~= KEEP_STRIKE then state = change == SET_STRIKE and STRIKE or 0 end
  if counted == 0 and not is_decision then return first_sight(id, its_day, state) end
  if state == before then return old end
  if counted > 0 then
    if counted_on ~= day then open_bucket(counted_on) end
    -- A receipt can outlive its bucket, and then there is nothing left to correct.
    flagged = math.max(0, math.min(comments, flagged + state % 2 - before % 2))
  end
  return pack(RECEIPT, id, receipt_expiry, counted_on, counted, state, seen_comments, seen_flagged)
end

local receipts, count = {}, 0

local function apply(entry)
  local id, its_day, change, is_decision, time = unpack(ENTRY, entries, entry * ENTRY_SIZE + 1)
  local number, page, its_key, receipt = 0, only_page, nil, NO_RECEIPT
  if page_count > 1 then
    number = page_of(id)
    its_key = page_key(number)
    page = call('GET', its_key) or ''
  elseif added ~= '' and (find(added, id, 1, true) or find(page, id, 1, true)) then
    page = page .. added
    only_page, added = page, ''
  end
  local at = find(page, id, 1, true) and position_in(page, id)
  if at then
    local old = sub(page, at, at + RECEIPT_SIZE - 1)
    receipt = revised(old, page, id, its_day, change, is_decision == 1, time)
    if receipt ~= old then -- it moves to the end, with the latest to expire
      set_page(number, sub(page, 1, at - 1) .. sub(page, at + RECEIPT_SIZE) .. receipt)
    end
  elseif (is_decision == 0 or change == SET_STRIKE) and time >= forgotten_at then
    -- A strike waits uncounted, as another worker may have looked its comment up before it was set.
    receipt = is_decision == 1 and pack(RECEIPT, id, receipt_expiry, its_day, 0, STRIKE, 0, 0)
      or first_sight(id, its_day, change == SET_STRIKE and STRIKE or 0)
    is_changed = true
    if #page + #added >= PAGE_SIZE then overflows = overflows + 1 end
    if not its_key then
      added = added .. receipt
    elseif byte(page, #page - RECEIPT_SIZE + 7) == receipt_expiry then
      call('APPEND', its_key, receipt) -- written today already, so swept and given its TTL
    else
      set_page(number, page .. receipt)
    end
  end
  count = count + 1
  receipts[count] = receipt
end

local notes = for_each_entry(apply)
return {notes, concat(receipts)}
