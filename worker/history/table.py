"""A hash table of fixed-size rows, for tens of millions of keys at a few bytes over the rows."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from features.compile import compiled, entry_point

ABSENT = 0
"""The number of a row that stays all zeros, so that a missing key reads as zero counts."""


class HashTable(NamedTuple):
    """Rows in the order added, each with a well-mixed `key`, and a linear-probing index on them."""

    rows: NDArray[Any]
    slots: NDArray[np.uint32]
    used: NDArray[np.int64]
    """One number, in an array so that compiled code can change it."""


def new_table(*columns: tuple[str, str]) -> HashTable:
    rows = np.zeros(1, [("key", "u8"), *columns])
    return HashTable(rows, np.zeros(1, np.uint32), np.ones(1, np.int64))


def with_room(table: HashTable, extra: int) -> HashTable:
    """A table that can take `extra` more keys, in place of the one given."""
    rows, slots, used = table
    needed = int(used[0]) + extra
    if needed > len(rows):
        # In place: the allocator remaps a large block, where a copy would double the peak.
        rows.resize(needed + needed // 8, refcheck=False)
    if needed > len(slots) * 0.7:
        table = HashTable(rows, np.zeros(1 << int(needed / 0.7).bit_length(), np.uint32), used)
        _fill_slots(table)
    return table


@compiled
def _slot(table: HashTable, key: np.uint64) -> int:
    mask = len(table.slots) - 1
    slot = np.int64(key) & mask
    while table.slots[slot] != ABSENT and table.rows[table.slots[slot]].key != key:
        slot = (slot + 1) & mask
    return int(slot)


@compiled
def find(table: HashTable, key: np.uint64) -> Any:
    """The key's row, or a row of zeros that must not be changed."""
    return table.rows[table.slots[_slot(table, key)]]


@compiled
def find_or_add(table: HashTable, key: np.uint64) -> Any:
    """The key's row, which is all zeros if new. The table must have room."""
    slot = _slot(table, key)
    if table.slots[slot] == ABSENT:
        table.slots[slot] = table.used[0]
        table.rows[table.used[0]].key = key
        table.used[0] += 1
    return table.rows[table.slots[slot]]


@entry_point
def _fill_slots(table: HashTable) -> None:
    mask = len(table.slots) - 1
    for row in range(1, table.used[0]):
        slot = np.int64(table.rows[row].key) & mask
        while table.slots[slot] != ABSENT:
            slot = (slot + 1) & mask
        table.slots[slot] = row


@entry_point
def row_of(table: HashTable, key: np.uint64) -> int:
    """The number of the key's row, or `ABSENT`."""
    return int(table.slots[_slot(table, key)])
