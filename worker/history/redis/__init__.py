"""The ledger in Redis. `worker.history.store` says what it promises; this is how.

Algorithm
---------
Keys are spread over shards, each with its own hash tag. A step of a batch is one Lua call for each
shard, and a call declares every key that it touches. Redis refuses a script for want of memory, or
as a replica, only at its first write, so a call is applied whole or not at all.

A Redis object for each receipt would take four times the memory of the receipt. So receipts are
packed into strings, *pages*, and a subject's pages grow by linear hashing: after one overflows, the
next in turn is split in two. Any receipt is then one read away, however busy the subject.

Most comments never have a state. A decision on one of them needs its author and thread all the
same, so those are appended to a *log*, which costs next to nothing and is searched only then.

Days that count are the comments' own. The wall clock only frees memory: a bucket, a receipt or a
key expires `window_days + 1` days after the start of the day on which it was written. A bucket's
time runs from its first write, so it never outlives a receipt that it counts.

Keys, format 1
--------------
PREFIX:{format}
    "VERSION SHARDS". A worker that disagrees refuses to start.
PREFIX:{SHARD}NAME, of kind `a` or `t`
    An author or a thread: a header, the other buckets (latest day first) and, while there is only
    one page, that page.
PREFIX:{SHARD}NAME:N
    Its page N, from 0: receipts in the order written. A comment's page follows from its id.
PREFIX:{SHARD}NAME, of kind `c`
    A comment's `life.State`, as a MessagePack array. A lasting one expires after `flag_days`.
PREFIX:{SHARD}log:DAY, PREFIX:{SHARD}log:DAY:SEGMENT and PREFIX:{SHARD}log:DAY:
    The newest owners in the log, a full segment of them, and the names of the full segments.
PREFIX:{SHARD}NAME:SECONDS:N, of kind `r`
    The comments of an author, or of a group of copies, in the Nth slice of that many seconds.
PREFIX:{SHARD}NAME, of kind `b`
    The holder of a band of a sketch (see `floods`).

PREFIX has `%`, `{` and `}` percent-encoded, so no two prefixes share a key. SHARD is two hex
digits. NAME is URL-safe base 64 of the kind and an 8-byte digest: BLAKE2b of an author's or a
thread's id, or two zeros and the short id of a comment. No id and no text is stored.

Records (little-endian; bytes in brackets)
------------------------------------------
short id the low end of the XXH3 of a comment's id [6]
header   day written [2], window [1], other buckets [2], pages [4], when forgotten or 0 [4], the
         bucket last used [12], and the comments [4] and strikes [4] of the rest of its window
bucket   day [2], day of expiry [2], comments [4], strikes [4]
receipt  short id, day of expiry modulo 256 [1], day counted in [2], not 0 once counted [1], state
         (1 strike, 2 decided, 4 forgotten) [1], and the history at first sight: comments [3],
         strikes [3]
owner    short id, author [8], thread [8]
slice    for each comment: short id, time as a double [8], the count that it was given [2]

Only 0.2.0 wrote decided receipts. Each has a second receipt, its *stamp*, under its id with one
bit flipped, whose last eight bytes are the time of the decision: epoch seconds, as a double.
"""
