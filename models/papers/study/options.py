"""A recipe's [study] table."""

from typing import Literal, get_args

import msgspec

Domains = Literal["pooled", "separate", "dom-id", "feda", "mdr", "mtrl"]
DOMAIN_METHODS: tuple[Domains, ...] = get_args(Domains)


class Study(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    pronouns: bool = False
    tags: bool = False
    chunks: bool = False
    learner: Literal["logistic", "naive-bayes", "svm"] = "logistic"
    domains: Literal["served", Domains] = "served"
    """As `train` does it, that is FEDA with hashed copies, or one of the methods."""
    shuffle_domains: bool = False

    def __post_init__(self) -> None:
        if self.learner != "logistic" and self.domains not in ("served", "pooled"):
            raise ValueError(f'domains = "{self.domains}" needs learner = "logistic"')

    @property
    def pools(self) -> bool:
        return self.domains == "pooled" or self.learner != "logistic"

    @property
    def needs_vectors(self) -> bool:
        """Otherwise it only changes the examples, and any recipe can learn from those."""
        methods = self.learner != "logistic" or self.domains not in ("served", "pooled")
        return methods or self.pronouns or self.tags or self.chunks
