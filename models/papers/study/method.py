"""One way of training, as `compare` and `evaluate --folds` run it: a recipe, a study or a prior."""

from collections import Counter
from dataclasses import dataclass, field, fields, replace
from pathlib import Path
from typing import Literal, Self, get_args

import msgspec
import numpy as np

from features.errors import FlaglineError
from features.markup import Markup
from models.examples import Examples
from models.metrics.folds import classes
from models.model import Model
from models.papers.presets import STUDY, Settings, convert, recipe_of
from models.papers.recipe import PaperRecipe
from models.training.fitting import FEWEST_IN_COMMUNITY, Training, blank_model, fit

MOST_DOMAINS = 12
"""The largest communities get weights of their own in a study. The others count as one."""

Domains = Literal["pooled", "separate", "dom-id", "feda", "mdr", "mtrl"]
DOMAIN_METHODS: tuple[Domains, ...] = get_args(Domains)


class Study(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """A recipe's [study] table."""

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


@dataclass(frozen=True)
class Method:
    recipe: PaperRecipe | None = None
    study: Study = field(default_factory=Study)
    prior: Model | None = None

    @classmethod
    def of(cls, settings: Settings, bad_words: Path | None = None) -> Self:
        """Raises `FlaglineError` on a bad option or a missing language resource."""
        where = f"the recipe {settings['name']}"
        own = {key: value for key, value in settings.items() if key.startswith(STUDY)}
        study = convert(
            {k.removeprefix(STUDY): v for k, v in own.items()}, Study, f"{where}, [study]"
        )
        recipe = recipe_of({k: v for k, v in settings.items() if k not in own}, bad_words)
        if study.needs_vectors and not recipe.whole_documents:
            raise FlaglineError(
                f'{where}: its [study] options need weighting = "counts", "binary" or "tf-idf"'
            )
        if study.tags or study.chunks:
            from models.papers.study.syntax import tagger

            tagger()
        return cls(recipe, study)

    def prepare(self, examples: Examples) -> Examples:
        """Call it before making folds. The control keeps each domain's size and rate of abuse."""
        if self.study.domains not in ("served", "pooled") or self.study.shuffle_domains:
            _require_domains(examples)
        if not self.study.shuffle_domains:
            return examples
        names, kinds = examples.communities.copy(), classes(examples.label("toxic"))
        random = np.random.default_rng(0)
        for kind in np.unique(kinds):
            names[kinds == kind] = random.permutation(names[kinds == kind])
        return replace(examples, communities=names)

    def fit(self, examples: Examples, markup: Markup = "plain") -> Training:
        if self.study.pools:
            examples = _with_domains(examples, 0)
        if not (self.recipe and self.study.needs_vectors):
            return fit(examples, prior=self.prior, recipe=self.recipe, markup=markup)

        from models.papers.study.variants import StudyLearner, StudyModel

        blank = blank_model(self.recipe, examples.texts.tolist())
        start = StudyModel(
            **{f.name: getattr(blank, f.name) for f in fields(blank)}, study=self.study
        )
        examples = _with_domains(examples, MOST_DOMAINS)
        return fit(examples, prior=start, markup=markup, learner=StudyLearner)


def _with_domains(examples: Examples, most: int) -> Examples:
    largest = {name for name, _ in Counter(filter(None, examples.communities)).most_common(most)}
    names = [name if name in largest else None for name in examples.communities]
    return replace(examples, communities=np.array(names, object))


def _require_domains(examples: Examples) -> None:
    sizes = Counter(examples.communities.tolist())
    if sum(size >= FEWEST_IN_COMMUNITY for size in sizes.values()) < 2:
        raise FlaglineError(
            f"the multi-domain methods need two communities or more, each with at least "
            f"{FEWEST_IN_COMMUNITY} labelled comments. Add a `community` column."
        )
