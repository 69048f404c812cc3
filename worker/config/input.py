"""The `[input]` section: what the platform's comments look like."""

from typing import Annotated, Literal, Self

from pydantic import AfterValidator, model_validator

from features.markup import Markup
from worker.config.base import Section

Format = Literal["json"]
"""The modules of `worker/inputs/formats/`."""


def _check_path(path: str) -> str:
    if not all(path.split(".")):
        raise ValueError('must be a name, or names joined by dots such as "payload.body"')
    return path


FieldPath = Annotated[str, AfterValidator(_check_path)]


class FieldsConfig(Section):
    """Where a record keeps each field of a comment."""

    id: FieldPath = "id"
    text: FieldPath = "text"
    author_id: FieldPath = "author_id"
    thread_id: FieldPath = "thread_id"
    community: FieldPath = "community"
    created_at: FieldPath = "created_at"
    version: FieldPath = "version"
    deleted: FieldPath = "deleted"
    label: FieldPath = "label"

    @model_validator(mode="after")
    def _no_path_inside_another(self) -> Self:
        for outer, outer_path in self:
            for inner, inner_path in self:
                if inner_path.startswith(f"{outer_path}."):
                    raise ValueError(f"{inner} is read from inside {outer}; map {outer} as well")
        return self

    def moved(self) -> dict[str, str]:
        """The paths of the fields that are not under their own name."""
        return {field: path for field, path in self if field != path}


class InputConfig(Section):
    format: Format = "json"
    markup: Markup = "plain"
    fields: FieldsConfig = FieldsConfig()
