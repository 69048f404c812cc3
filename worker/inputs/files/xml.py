"""The XML exports of Disqus and of WordPress (WXR). Entities are refused, never expanded."""

from collections.abc import Iterator
from itertools import count, islice
from typing import Any
from xml.etree.ElementTree import Element, ParseError

import msgspec
from defusedxml import DefusedXmlException
from defusedxml.ElementTree import iterparse

from worker.inputs.files.source import DataError, Part, Source

_BATCH_COMMENTS = 1024
_DISQUS_ID = "{http://disqus.com/disqus-internals}id"


def xml_records(source: Source) -> Iterator[Part]:
    """The comments, numbered from 1. Each has its elements' names as keys."""
    numbers, records, failure = count(1), [], None
    try:
        with source.reading():
            for comment in _comments(source):
                records.append(msgspec.json.encode(comment))
                if len(records) == _BATCH_COMMENTS:
                    yield list(islice(numbers, len(records))), records
                    records = []
    except DefusedXmlException:
        failure = ": it declares entities, which no export needs"
    except ParseError as error:
        failure = f", line {error.position[0]}: invalid XML; nothing after it was read"
    except (LookupError, ValueError):
        failure = ": its encoding is not supported; save it as UTF-8"
    yield list(islice(numbers, len(records))), records
    if failure:
        raise DataError(source.name + failure)


def _comments(source: Source) -> Iterator[dict[str, Any]]:
    outer: list[Element] = []
    for event, element in iterparse(source.stream, ("start", "end")):
        if event == "start":
            if not outer and _name(element) not in ("disqus", "rss"):
                raise DataError(f"{source.name} is XML, but no export of Disqus or WordPress")
            outer.append(element)
            continue
        outer.pop()
        name, parent = _name(element), _name(outer[-1]) if outer else None
        if (parent, name) == ("disqus", "post"):
            yield _disqus_post(element)
        elif (parent, name) == ("item", "comment"):
            post = outer[-1].findtext("{*}post_id")
            yield _children(element) | {"comment_post_id": post}
        if parent in ("disqus", "channel") or (parent, name) == ("item", "comment"):
            outer[-1].remove(element)  # or the whole tree would stay in memory


def _disqus_post(post: Element) -> dict[str, Any]:
    record = _children(post)
    thread = post.find("{*}thread")
    is_guest = post.findtext("{*}author/{*}isAnonymous") == "true"
    return record | {
        "id": post.get(_DISQUS_ID) or record.get("id"),
        "deleted": record.get("isDeleted") == "true",
        "author": None if is_guest else post.findtext("{*}author/{*}username"),
        "thread": None if thread is None else thread.get(_DISQUS_ID),
    }


def _children(element: Element) -> dict[str, Any]:
    return {_name(child): child.text or "" for child in element if not len(child)}


def _name(element: Element) -> str:
    return element.tag.rpartition("}")[2]
