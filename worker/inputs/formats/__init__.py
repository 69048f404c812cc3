"""How the values on a topic are encoded.

To add a format, write a module here with a `Decoder` class, and add the module's name to `Format`
in `worker/config/input.py`.
"""

from collections.abc import Mapping
from importlib import import_module
from typing import Protocol

from worker.config.input import InputConfig
from worker.inputs.events import Record


class Decoder(Protocol):
    def __init__(self, config: InputConfig) -> None: ...

    def decode(self, value: bytes, headers: Mapping[str, bytes]) -> Record:
        """The record as a dict of JSON's types, or as JSON. Raises `RejectedError`."""


def decoder_for(config: InputConfig) -> Decoder:
    decoder: Decoder = import_module(f"{__name__}.{config.format}").Decoder(config)
    return decoder
