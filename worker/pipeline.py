"""Comments to verdicts. Every way in calls this, so what is evaluated is what production does."""

from collections.abc import Callable, Sequence
from pathlib import Path
from time import perf_counter

from models.file import load_scorer
from models.scorer import Scorer
from worker.assessment import Assessor
from worker.community_models import CommunityModels
from worker.config import Config, load_config
from worker.history.entries import Entries
from worker.history.ledger import Histories, Ledger
from worker.inputs.events import Comment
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
        phrases = {scope.name: phrases_of(scope) for scope in self.policy.scopes}
        self._assessor = Assessor(scorer, config.input.markup, phrases)

    def judge(
        self, comments: Sequence[Comment], ledger: Ledger | None, *, degraded: bool = False
    ) -> Verdicts:
        """Score the texts, record them in the ledger if there is one, and decide.

        It raises only `LedgerUnavailable`, and is safe to call again then. `degraded` marks
        verdicts that lack their history because of an outage.
        """
        return self.begin(comments, ledger, degraded=degraded)()

    def begin(
        self, comments: Sequence[Comment], ledger: Ledger | None, *, degraded: bool = False
    ) -> Callable[[], Verdicts]:
        """`judge` in two steps, so that the next batch is scored while the ledger has this one."""
        started = perf_counter()
        scored = self.score(comments)
        scored_at = perf_counter()
        wait = None if ledger is None else ledger.begin(Entries.of(comments, scored.strikes))
        sending = perf_counter() - scored_at

        def finish() -> Verdicts:
            resumed = perf_counter()
            histories = wait() if wait else None
            answered = perf_counter()
            verdicts = self.decide(scored, histories, degraded=degraded)
            verdicts.timings = {
                "score": scored_at - started,
                "history": sending + answered - resumed,
                "decide": perf_counter() - answered,
            }
            return verdicts

        return finish

    def score(self, comments: Sequence[Comment]) -> Batch:
        """What the comments earn by themselves."""
        return self.policy.judge_text(comments, self._assessor.assess_comments(comments))

    def decide(
        self, scored: Batch, histories: Histories | None, *, degraded: bool = False
    ) -> Verdicts:
        """The verdicts, once the histories are known."""
        batch = scored if histories is None else self.policy.judge_history(scored, histories)
        return Verdicts(batch, self.policy, self.config, degraded)

    def warm_up(self) -> None:
        """Load the kernel, the phrases and the rules' libraries before the first comment."""
        communities = [None, *self.config.communities]
        scored = self.score([Comment("0", _SAMPLE, community=name) for name in communities])
        scored.assessment.spans(range(len(communities)))
        scored.assessment.languages([0])


def load_pipeline(config_path: Path | None, model_path: Path | None = None) -> Pipeline:
    """The model is the given one, else the config's, else the shipped one."""
    config = load_config(config_path)
    return Pipeline(config, load_scorer(model_path or config.model.path))
