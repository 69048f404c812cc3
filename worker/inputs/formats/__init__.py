"""How the keys and values on a topic are encoded.

To add a format, write a module here with a `Decoder` class, and add the module's name to `Format`
in `worker/config/input.py`.
"""

from collections.abc import Mapping
from importlib import import_module
from typing import Any, Protocol

from worker.config.input import InputConfig


class Decoder(Protocol):
    def __init__(self, config: InputConfig) -> None: ...

    def decode(self, value: bytes, headers: Mapping[str, bytes]) -> bytes | dict[str, Any]:
        """The record as JSON or, at some cost in speed, as a dict of JSON's types.

        Raises `RejectedError` if the record is at fault.
        """


def decoder_for(config: InputConfig) -> Decoder:
    decoder: Decoder = import_module(f"{__name__}.{config.format}").Decoder(config)
    return decoder
