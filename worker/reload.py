"""Picking up a changed config or model while running."""

import ctypes
import gc
import sys
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import structlog

from features.errors import FlaglineError
from models.harmless import check_harmless
from models.labels import SHIPPED
from models.scorer import Scorer
from models.storage import load_scorer
from worker.config import Config, load_config
from worker.config.policy import PolicyConfig
from worker.pipeline import Pipeline

CHECK_EVERY_SECONDS = 1.0
LIVE_SECTIONS = (*PolicyConfig.model_fields, "communities", "input", "output", "review")
"""The other sections describe connections and stored state, so they need a restart."""

log = structlog.get_logger()

_Stamp = tuple[int, ...] | None


class Reloader:
    """Holds the last pipeline that loaded. The first must: else this raises `FlaglineError`."""

    def __init__(
        self,
        config_path: Path | None,
        model_path: Path | None = None,
        *,
        check: Callable[[Config], object] = lambda _: None,
        clock: Callable[[], float] = time.monotonic,
    ) -> None:
        """`check` raises for a changed config that the caller could not use."""
        self._check = check
        self._config_path = config_path
        self._model_path = model_path
        self._clock = clock
        self._stamps: dict[Path, _Stamp] = {}
        self._models: dict[object, Scorer] = {}  # a new config need not reload them
        config = self._read_config()
        self._blank = self._blank_files()
        self._pipeline = self._build(config)
        self._next_check = clock() + CHECK_EVERY_SECONDS
        self.reloads = 0
        self.failures = 0

    def current(self) -> Pipeline:
        """The pipeline for the next batch. It blocks only to load a change, and never raises."""
        if (now := self._clock()) >= self._next_check:
            self._next_check = now + CHECK_EVERY_SECONDS
            if self.has_changed():
                self.reload()
                release_memory()
        return self._pipeline

    def has_changed(self) -> bool:
        return any(_stamp(path) != stamp for path, stamp in self._stamps.items())

    def load_new_models(self) -> None:
        """The slow part of the next reload. Another thread may use the pipeline meanwhile."""
        with suppress(Exception):  # the reload says what is wrong
            config = load_config(self._config_path)
            own = [each.model.path for each in config.communities.values() if each.model.path]
            for path in (self._model_path or config.model.path, *own):
                if (source := (path, path and _stamp(path))) not in self._models:
                    self._models[source] = model = load_scorer(path)
                    model.score(["Hello."])

    def warm_up(self) -> None:
        """Call before the first batch. Raises `FlaglineError` for a model that a reload refuses."""
        _warm_up(self._pipeline, self._model_path)

    def reload(self) -> Pipeline:
        """Never raises. Gives the last pipeline that loaded."""
        running, models = self._pipeline.config, self._models
        self._stamps = {}
        try:
            config = self._read_config()
            blank = self._blank_files()
            # An editor empties a file before it writes it. That must not bring the defaults back.
            if emptied := blank - self._blank:
                raise FlaglineError(f"{min(emptied)} is empty")
            live = {section: getattr(config, section) for section in LIVE_SECTIONS}
            pipeline = self._build(running.model_copy(update=live))
            self._check(pipeline.config)
            _warm_up(pipeline, self._model_path)
        except Exception as error:  # whatever is wrong with the new files, the old ones work
            self.failures += 1
            expected = isinstance(error, FlaglineError)
            log.error(
                "reload failed; keeping the last good setup", error=error, exc_info=not expected
            )
            in_use = {id(scope.model) for scope in self._pipeline.policy.scopes}
            self._models = {key: each for key, each in models.items() if id(each) in in_use}
            return self._pipeline
        self._pipeline, self._blank = pipeline, blank
        self.reloads += 1
        log.info("reloaded", model=pipeline.model.id, policy=pipeline.policy.id)
        if keys := _changed_keys(pipeline.config, config):
            log.warning("these changes need a restart", keys=keys)
        return pipeline

    def _blank_files(self) -> set[Path]:
        """Of those read so far, which are the config and the files that it names."""
        return {
            p
            for p in self._stamps
            if p.is_file() and not p.read_text("utf-8-sig").strip("\0 \t\r\n")
        }

    def _read_config(self) -> Config:
        return load_config(self._config_path, self._watch)

    def _build(self, config: Config) -> Pipeline:
        used: dict[object, Scorer] = {}

        def load(path: Path | None) -> Scorer:
            source = path, path and self._watch(path)
            used[source] = used.get(source) or self._models.get(source) or load_scorer(path)
            return used[source]

        pipeline = Pipeline(config, load(self._model_path or config.model.path), load)
        self._models = used
        return pipeline

    def _watch(self, path: Path) -> _Stamp:
        """Stamp a file before it is read, so that a change during the read is seen next time."""
        self._stamps[path] = _stamp(path)
        return self._stamps[path]


def _warm_up(pipeline: Pipeline, model_path: Path | None) -> None:
    pipeline.warm_up()
    config = pipeline.config
    for scope in pipeline.policy.scopes:
        path = scope.layers[-1].model.path if scope.name else model_path or config.model.path
        if path and str(path) not in SHIPPED and not scope.setting("model", "force"):
            communities = [scope.name] if scope.name else list(config.communities)
            remedy = "To use it all the same, set model.force = true."
            check_harmless(scope.model, f"the model {path}", remedy, communities)


def release_memory() -> None:
    """glibc keeps the freed pages of an old model, and the next one seldom fits into them."""
    gc.collect()
    if sys.platform == "linux" and (trim := getattr(ctypes.CDLL(None), "malloc_trim", None)):
        trim(0)


def _stamp(path: Path) -> _Stamp:
    """It follows links, so it changes when Kubernetes swaps the folder behind a ConfigMap."""
    try:
        status = path.stat()
    except OSError:
        return None
    return status.st_size, status.st_ino, status.st_mtime_ns, status.st_ctime_ns


def _changed_keys(running: Config, wanted: Config) -> list[str]:
    return [
        f"{name}.{key}"
        for name, section in wanted
        if name not in LIVE_SECTIONS
        for key, value in section
        if value != getattr(getattr(running, name), key)
    ]
