"""Questions about the config's shape, answered from the sections' type annotations."""

from collections.abc import Iterator
from functools import cache
from types import NoneType, UnionType
from typing import Annotated, Any, Union, get_args, get_origin

from worker.config.base import Section


def is_section(kind: Any) -> bool:
    return isinstance(kind, type) and issubclass(kind, Section)


def is_table(kind: Any) -> bool:
    return is_section(kind) or get_origin(kind) is dict


def is_list(kind: Any) -> bool:
    return get_origin(kind) in (list, tuple, set, frozenset)


@cache
def keys_of(section: type[Section]) -> dict[str, Any]:
    """Each key as the user spells it, and its type."""
    return {f.alias or name: _bare(f.annotation) for name, f in section.model_fields.items()}


def kind_of(table: Any, key: str) -> Any:
    """The type of a key in a table: `Any` if it is passed on as it is, `None` if it is unknown."""
    if is_section(table):
        if kind := keys_of(table).get(key):
            return kind
        table = table.__annotations__.get("__pydantic_extra__")
    if get_origin(table) is dict:
        return _bare(get_args(table)[1])
    return Any if table is Any else None


def item_section(kind: Any) -> Any:
    """The section that a list of tables holds, else `None`."""
    return item if is_list(kind) and is_section(item := get_args(kind)[0]) else None


def dotted_keys(section: type[Section]) -> Iterator[str]:
    """Every key under a section, such as `kafka.group_id`. Open tables count as one key."""
    for key, kind in keys_of(section).items():
        if inner_section := kind if is_section(kind) else item_section(kind):
            yield from (f"{key}.{inner}" for inner in dotted_keys(inner_section))
        else:
            yield key


def _bare(kind: Any) -> Any:
    """The type without `Annotated` and `| None` around it."""
    if get_origin(kind) is Annotated:
        return _bare(get_args(kind)[0])
    if get_origin(kind) in (Union, UnionType):
        choices = [choice for choice in get_args(kind) if choice is not NoneType]
        if len(choices) == 1:
            return _bare(choices[0])
    return kind
