"""What the desk, the report and the HTTP service share."""

from functools import cache
from pathlib import Path


@cache
def stylesheet() -> str:
    """CSS that refers to no other file, so a page can hold it inline. Add a page's own after it."""
    return Path(__file__).with_name("flagline.css").read_text("utf-8")
