"""The old name of `formats.json`, until its importers have switched."""

from worker.inputs.formats.json import decode_leniently

__all__ = ["decode_leniently"]
