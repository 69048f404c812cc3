"""Comments to verdicts. Every way in calls this, so what is evaluated is what production does."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from time import perf_counter

from models.scorer import Scorer
from models.storage import load_scorer
from worker.assessment import Assessor
from worker.community_models import CommunityModels
from worker.config import Config, load_config
from worker.history.entries import Entries, Position, Windows
from worker.history.ledger import Histories, Ledger
from worker.inputs.events import Comment
from worker.messages.verdicts import ALLOW
from worker.rules.phrases import phrases_of
from worker.rules.policy import Policy
from worker.rules.rule import Batch
from worker.verdicts import Verdicts

_SAMPLE = "Hello, see example.com or call 020 7946 0000."


class Pipeline:
    """Not thread-safe. A comment's scores never depend on what else is in its batch."""

    def __init__(
        self, config: Config, model: Scorer, load: Callable[[Path], Scorer] = load_scorer
    ) -> None:
        """`load` gives the communities' own models. Raises `FlaglineError`."""
        self.config = config
        self.model = model
        """For the comments of every community that has none of its own."""
        paths = {name: c.model.path for name, c in config.communities.items() if c.model.path}
        loaded = {path: load(path) for path in set(paths.values())}
        own: dict[str | None, Scorer] = {name: loaded[path] for name, path in paths.items()}
        self.policy = Policy(config, {None: model, **own})
        scorer = CommunityModels(model, own) if own else model
        self.labels = scorer.labels
        """The scores of all models together."""
        self.windows = Windows.of(config)
        phrases = {scope.name: phrases_of(scope) for scope in self.policy.scopes}
        self._assessor = Assessor(scorer, config.input.markup, phrases)

    def judge(
        self,
        comments: Sequence[Comment],
        ledger: Ledger | None,
        *,
        degraded: bool = False,
        position_of: Callable[[int], Position] | None = None,
    ) -> Verdicts:
        """Score the texts, record them in the ledger if there is one, and decide.

        It raises only `LedgerUnavailable`, and is safe to call again then. `degraded` marks
        verdicts that lack their history because of an outage. `position_of` says where a row's
        record is on its topic, which tells a redelivered text from an edit back to it.
        """
        return self.begin(comments, ledger, degraded=degraded, position_of=position_of).finish()

    def begin(
        self,
        comments: Sequence[Comment],
        ledger: Ledger | None,
        *,
        degraded: bool = False,
        position_of: Callable[[int], Position] | None = None,
    ) -> "Pending":
        """Half of `judge`, so that the next batch is scored while the ledger has this one."""
        started = perf_counter()
        scored = self.score(comments)
        scored_at = perf_counter()
        wait = None if ledger is None else ledger.begin(self.entries(scored, position_of))
        timings = {"score": scored_at - started, "history": perf_counter() - scored_at}
        return Pending(self, scored, ledger, wait, degraded=degraded, timings=timings)

    def score(self, comments: Sequence[Comment]) -> Batch:
        """What the comments earn by themselves."""
        return self.policy.judge_text(comments, self._assessor.assess_comments(comments))

    def entries(
        self, scored: Batch, position_of: Callable[[int], Position] | None = None
    ) -> Entries:
        """What the ledger must record."""
        return Entries.of(
            scored.comments,
            scored.strikes,
            flagged=scored.actions != ALLOW,
            position_of=position_of,
            windows=self.windows,
        )

    def decide(
        self, scored: Batch, histories: Histories | None, *, degraded: bool = False
    ) -> Verdicts:
        """The verdicts, once the histories are known."""
        batch = scored if histories is None else self.policy.judge_history(scored, histories)
        verdicts = Verdicts(batch, self.policy, self.config, degraded)
        if histories is None or not histories.approved.any():
            return verdicts
        approved = histories.approved
        hits = {row: hits for row, hits in batch.hits.items() if not approved[row]}
        cleared = replace(batch, actions=batch.actions * ~approved, hits=hits)
        return replace(verdicts, batch=cleared, unapproved=verdicts)

    def warm_up(self) -> None:
        """Load the kernel, the phrases and the rules' libraries before the first comment."""
        communities = [None, *self.config.communities]
        scored = self.score([Comment("0", _SAMPLE, community=name) for name in communities])
        scored.assessment.spans(range(len(communities)))
        scored.assessment.languages([0])
        self.entries(scored)


@dataclass
class Pending:
    """A batch that has been scored, and sent to the ledger if there is one."""

    pipeline: Pipeline
    scored: Batch
    ledger: Ledger | None
    wait: Callable[[], Histories] | None
    degraded: bool
    timings: dict[str, float]

    def finish(self) -> Verdicts:
        """Finish batches in the order begun."""
        started = perf_counter()
        histories = self.wait and self.wait()
        answered = perf_counter()
        verdicts = self.pipeline.decide(self.scored, histories, degraded=self.degraded)
        deciding = perf_counter() - answered
        if self.ledger and histories:
            flagged, lifted = verdicts.actions != ALLOW, verdicts.actions > self.scored.actions
            verdicts.publication = self.ledger.settle(histories, flagged=flagged, lifted=lifted)
        history = self.timings["history"] + perf_counter() - started - deciding
        verdicts.timings = self.timings | {"history": history, "decide": deciding}
        return verdicts


def load_pipeline(config_path: Path | None, model_path: Path | None = None) -> Pipeline:
    """The model is the given one, else the config's, else the shipped one."""
    config = load_config(config_path)
    return Pipeline(config, load_scorer(model_path or config.model.path))
