import gc
import weakref
from itertools import count

import pytest
from structlog.testing import capture_logs

from features.errors import FlaglineError
from models.labels import Threshold
from models.storage import load_model, save_model
from worker.inputs import Comment, Parser
from worker.reload import CHECK_EVERY_SECONDS, Reloader


def review_at(level):
    return f"thresholds.toxic.review = {level}\n"


def level_of(reloader):
    return reloader.current().policy.thresholds()["toxic"].review


def watch(path):
    """A reloader whose every call comes a check later."""
    return Reloader(path, clock=count(step=CHECK_EVERY_SECONDS).__next__)


@pytest.fixture
def config(tmp_path):
    path = tmp_path / "flagline.toml"
    path.write_text(review_at(0.4))
    return path


def test_a_change_is_picked_up_at_the_next_check_and_only_once(config):
    now = 0.0
    reloader = Reloader(config, clock=lambda: now)
    model = reloader.current().model
    config.write_text(review_at(0.45))
    assert level_of(reloader) == 0.4
    now += CHECK_EVERY_SECONDS
    pipeline = reloader.current()
    now += CHECK_EVERY_SECONDS
    assert reloader.current() is pipeline
    assert pipeline.model is model
    assert (level_of(reloader), reloader.reloads) == (0.45, 1)


def test_a_config_map_swaps_a_link_to_a_folder(tmp_path):
    for name, level in (("..old", 0.4), ("..new", 0.3)):
        (tmp_path / name).mkdir()
        (tmp_path / name / "flagline.toml").write_text(review_at(level))
    (tmp_path / "..data").symlink_to("..old")
    (tmp_path / "flagline.toml").symlink_to("..data/flagline.toml")
    reloader = watch(tmp_path / "flagline.toml")
    (tmp_path / "..next").symlink_to("..new")
    (tmp_path / "..next").replace(tmp_path / "..data")
    assert level_of(reloader) == 0.3


@pytest.mark.parametrize(
    "broken", ["[thresholds", review_at(7), 'model.path = "none"', "", "\n", "\ufeff \r\n", None]
)
def test_a_broken_config_is_logged_once_and_the_last_good_one_stays(config, broken):
    reloader = watch(config)
    if broken is None:
        config.unlink()
    else:
        config.write_text(broken)
    with capture_logs() as logs:
        assert [level_of(reloader), level_of(reloader)] == [0.4, 0.4]
    assert [entry["log_level"] for entry in logs] == ["error"]
    config.write_text(review_at(0.45))
    assert (level_of(reloader), reloader.failures, reloader.reloads) == (0.45, 1, 1)


def test_the_first_config_must_be_good(config):
    config.write_text(review_at(7))
    with pytest.raises(FlaglineError, match="review"):
        watch(config)


def test_a_model_is_picked_up_once_it_is_whole(config, tmp_path):
    shipped = load_model()
    ours = shipped.with_thresholds({**shipped.thresholds, "toxic": Threshold(0.123, None)})
    save_model(ours, tmp_path / "whole")
    whole = (tmp_path / "whole").read_bytes()
    reloader = watch(config)
    config.write_text('model.path = "ours.flagline"')
    assert reloader.current().model.id == shipped.id
    (tmp_path / "ours.flagline").write_bytes(whole[:1000])
    assert reloader.current().model.id == shipped.id
    (tmp_path / "ours.flagline").write_bytes(whole)
    assert reloader.current().model.id == ours.id
    assert (level_of(reloader), reloader.failures) == (0.123, 2)


def test_a_file_of_phrases_is_watched_too(config, tmp_path):
    (tmp_path / "blocked.txt").write_text("one\n")
    config.write_text('phrases.blocked_file = "blocked.txt"')
    reloader = watch(config)
    (tmp_path / "blocked.txt").write_text("one\ntwo\n")
    assert reloader.current().config.phrases.blocked == ("one", "two")
    (tmp_path / "blocked.txt").write_text("")
    assert (reloader.current().config.phrases.blocked, reloader.failures) == (("one", "two"), 1)


def test_keys_that_need_a_restart_are_named_and_left_as_they_were(config):
    reloader = watch(config)
    config.write_text(review_at(0.3) + 'kafka.group_id = "new"\nredis.url = "redis://:hunter2@a"')
    with capture_logs() as logs:
        assert reloader.current().config.kafka.group_id == "flagline"
    assert level_of(reloader) == 0.3
    assert logs[-1]["keys"] == ["kafka.group_id", "redis.url"]
    assert "hunter2" not in str(logs)


def test_a_model_that_flags_harmless_comments_goes_live_only_if_forced(config, tmp_path, shipped):
    save_model(
        shipped.with_thresholds(dict.fromkeys(shipped.labels, Threshold(0, None))), tmp_path / "bad"
    )
    reloader = watch(config)
    for table in ("model", "communities.news.model"):
        config.write_text(f'{table}.path = "bad"')
        with capture_logs() as logs:
            assert level_of(reloader) == 0.4
        assert "plainly harmless" in str(logs[0]["error"])
        with pytest.raises(FlaglineError, match=r"model\.force = true"):
            watch(config).warm_up()
    config.write_text('model = { path = "bad", force = true }')
    assert level_of(reloader) == 0


def test_a_replaced_model_is_freed(config, tmp_path, shipped):
    save_model(shipped, tmp_path / "ours")
    config.write_text('model.path = "ours"\nphrases.blocked = ["cheap watches"]')
    reloader = watch(config)
    reloader.warm_up()
    old = weakref.ref(reloader.current().model)
    gc.freeze()  # as the worker and the service do
    try:
        (tmp_path / "ours").touch()
        assert reloader.current().model is not old()
        assert old() is None
    finally:
        gc.unfreeze()


def test_a_rule_and_a_shipped_models_name_are_picked_up(config):
    reloader = watch(config)
    config.write_text(
        'model.path = "default"\n[[rules]]\nname = "a"\naction = "hide"\npattern = "b"'
    )
    [verdict] = reloader.current().judge([Comment("1", "b")], None).build()
    assert verdict.action == "hide"


def test_an_input_that_cannot_be_read_is_not_loaded(config):
    reloader = Reloader(config, check=Parser)
    config.write_text('input.format = "avro"')
    assert (reloader.reload().config.input.format, reloader.failures) == ("json", 1)
