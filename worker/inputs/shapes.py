"""A compiled decoder for records of the usual shape, wherever they keep their fields."""

from collections import defaultdict
from collections.abc import Callable, Mapping
from datetime import datetime
from operator import attrgetter
from typing import Annotated, Any

import msgspec
from msgspec import Meta, Struct

from worker.inputs.comment import MAX_ID_CHARS, MAX_TEXT_CHARS, MAX_VERSION

FieldPaths = Mapping[str, tuple[str, ...]]
"""For each field, the keys that lead to it in a record."""

_Id = Annotated[str, Meta(max_length=MAX_ID_CHARS)] | Annotated[int, Meta(ge=0, le=2**63 - 1)]


class Usual(Struct, gc=False):
    id: _Id = ""
    text: Annotated[str, Meta(max_length=MAX_TEXT_CHARS)] | None = None
    author_id: _Id | None = None
    thread_id: _Id | None = None
    community: _Id | None = None
    created_at: datetime | float | None = None
    version: Annotated[int, Meta(ge=0, le=MAX_VERSION)] = 1
    deleted: bool = False
    label: Annotated[int, Meta(ge=0, le=1)] | None = None


FIELDS = Usual.__struct_fields__
_LEAVES = {field.name: (field.type, field.default) for field in msgspec.structs.fields(Usual)}


def usual_decoder(paths: FieldPaths) -> Callable[[bytes], Usual] | None:
    """A decoder that raises `ValueError` for any other record. `None` if the paths defeat it."""
    paths = {field: paths[field] for field in FIELDS}
    try:
        shape, attributes = _shape(paths)
    except ValueError:  # two fields under one key, or a key that needs escaping
        return None
    decode: Callable[[bytes], Any] = msgspec.json.Decoder(shape).decode
    if all(len(path) == 1 for path in paths.values()):
        return decode
    pick = attrgetter(*(attributes[field] for field in FIELDS))
    return lambda record: Usual(*pick(decode(record)))


def _shape(paths: FieldPaths) -> tuple[type[Struct], dict[str, str]]:
    """A struct that nests as the paths do, and the dotted attribute of each field in it."""
    members: list[tuple[str, Any, Any]] = []
    keys: dict[str, str] = {}
    attributes: dict[str, str] = {}
    nested: defaultdict[str, dict[str, tuple[str, ...]]] = defaultdict(dict)
    for field, path in paths.items():
        if len(path) > 1:
            nested[path[0]][field] = path[1:]
        else:
            members.append((field, *_LEAVES[field]))
            keys[field], attributes[field] = path[0], field
    for number, (key, inner_paths) in enumerate(nested.items()):
        name = f"object{number}"
        inner, inner_attributes = _shape(inner_paths)
        members.append((name, inner, msgspec.field(default_factory=inner)))
        keys[name] = key
        attributes |= {field: f"{name}.{rest}" for field, rest in inner_attributes.items()}
    return msgspec.defstruct("Shape", members, rename=keys, gc=False), attributes
