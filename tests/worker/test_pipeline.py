"""The policy on the shipped model. Thresholds come from its scores, so any good model passes."""

import json
import tomllib

import pytest

from models.labels import LABELS, Threshold
from models.storage import load_model
from worker.config import Config
from worker.config.base import ConfigError
from worker.config.policy import CLEAN_BELOW
from worker.history.memory import MemoryLedger
from worker.inputs.events import Comment
from worker.pipeline import Pipeline

FRIENDLY = "Thanks for the clear explanation, it helped me a lot."
INSULT = "Nice photo. You are a stupid moron."
MIXED = [
    FRIENDLY,
    INSULT,
    "That is a silly idea.",
    "What a load of rubbish.",
    "This is a dumb rule and I hate it.",
    "Oh shut up about it.",
    "Your argument is nonsense.",
    "That film was crap.",
]
EVIDENCE = {"author": 3.0, "thread": 0.0, "usual_share": 0.05}


@pytest.fixture(scope="module")
def model():
    """Only `toxic` flags, and nothing hides, unless a test's config says so."""
    thresholds = dict.fromkeys(LABELS, Threshold(None, None)) | {"toxic": Threshold(0.5, None)}
    return load_model().with_thresholds(thresholds)


@pytest.fixture(scope="module")
def borderline(model):
    """A text that is neither clean nor as bad as the insult, and its score."""
    scores = model.score(MIXED).values[:, 0].tolist()
    return next((t, s) for t, s in zip(MIXED, scores, strict=True) if 0.15 < s < scores[1] - 0.05)


def pipeline(model, toml=""):
    return Pipeline(Config.model_validate(tomllib.loads(toml)), model)


def judge(model, toml, *comments, ledger=None):
    """Texts or comments to verdicts as they are published."""
    comments = [
        Comment(f"c{number}", comment, "kim") if isinstance(comment, str) else comment
        for number, comment in enumerate(comments)
    ]
    verdicts = pipeline(model, toml).judge(comments, ledger or MemoryLedger(7))
    return [json.loads(verdict) for verdict in verdicts.encode()]


def actions(verdicts):
    return [verdict["action"] for verdict in verdicts]


def strikes(verdict):
    return verdict["history"]["author"]["flagged"]


def test_a_verdict_in_full(model):
    _, verdict = judge(model, "", INSULT, Comment("c42", INSULT, "kim", "t3", "news", version=2))
    scores = dict(zip(model.labels, model.score([INSULT]).values[0].tolist(), strict=True))
    assert "moron" in " ".join(INSULT[s["start"] : s["end"]] for s in verdict.pop("spans"))
    assert verdict == {
        "schema": 1,
        "id": "c42",
        "version": 2,
        "author_id": "kim",
        "thread_id": "t3",
        "community": "news",
        "action": "review",
        "scores": scores,
        "reasons": [
            {"rule": "threshold", "label": "toxic", "score": scores["toxic"], "threshold": 0.5}
        ],
        "history": {
            "author": {"comments": 1, "flagged": 1},
            "thread": {"comments": 0, "flagged": 0},
        },
        "model": model.id,
        "policy": pipeline(model).policy.id,
        "language": "en",
    }


def test_a_verdict_does_not_depend_on_its_batch(model):
    comments = [Comment(str(number), text) for number, text in enumerate(MIXED)]
    judge = pipeline(model).judge
    together = judge(comments, None)
    assert together.encode() == [judge([comment], None).encode()[0] for comment in comments]
    assert together.encode([3, 1]) == [together.encode()[3], together.encode()[1]]
    assert judge([], MemoryLedger(7)).encode_lines() == b""


def test_flags_edits_and_deletes_are_noteworthy(model):
    comments = [
        Comment("a", FRIENDLY),
        Comment("b", FRIENDLY, version=2),
        Comment("c", INSULT),
        Comment("c", "", deleted=True),
    ]
    verdicts = pipeline(model).judge(comments, None)
    assert verdicts.noteworthy() == [1, 2, 3]
    delete = json.loads(verdicts.encode([3])[0])
    assert (delete["action"], delete["deleted"]) == ("allow", True)


def test_verdicts_from_an_outage_are_marked(model):
    [verdict] = pipeline(model).judge([Comment("a", INSULT, "kim")], None, degraded=True).build()
    assert (verdict.degraded, verdict.history, verdict.action) == (True, None, "review")


def test_a_score_at_its_threshold_counts(model):
    score = model.score([INSULT]).values[0, 1]
    [verdict] = judge(model, f"thresholds.insult.hide = {score}", INSULT)
    assert verdict["action"] == "hide"
    assert verdict["reasons"][1] == {
        "rule": "threshold",
        "label": "insult",
        "score": score,
        "threshold": score,
    }


def test_raising_a_communitys_toxic_threshold_lets_its_insults_through(model):
    strict = model.with_thresholds(dict.fromkeys(LABELS, Threshold(0.5, None)))
    comments = [Comment("c", INSULT, community=name) for name in ("gaming", "news", None)]
    verdicts = judge(strict, "communities.gaming.thresholds.toxic.review = 1", *comments)
    assert verdicts[0]["scores"]["insult"] > 0.5
    assert actions(verdicts) == ["allow", "review", "review"]


def test_text_without_letters_is_allowed_at_any_threshold(model):
    verdicts = judge(model, "thresholds.toxic.hide = 0", "", " \n", "!!! 123 \N{PILE OF POO}", "a")
    assert actions(verdicts) == ["allow", "allow", "allow", "hide"]
    assert strikes(verdicts[-1]) == 0


def test_a_model_with_fewer_scores(model):
    kept = ("toxic", "threat")
    smaller = model.with_scores(kept)
    [verdict], [full] = judge(smaller, "", INSULT), judge(model, "", INSULT)
    assert verdict["scores"] == {label: full["scores"][label] for label in kept}
    with pytest.raises(ConfigError, match=r"thresholds\.insult is set, but .* only toxic, threat"):
        pipeline(smaller, "communities.news.thresholds.insult.review = 0.5")


def test_a_misspelt_score_is_refused(model):
    with pytest.raises(ConfigError, match=r"thresholds\.toxik is set.* did you mean toxic\?"):
        pipeline(model, "thresholds.toxik.review = 0.5")


def test_a_blocked_phrase_flags_with_its_reason_and_span(model):
    text = "Lovely CHEAP  Wätches here"
    flagged, after = judge(model, 'phrases.blocked = ["cheap watches"]', text, FRIENDLY)
    assert flagged["action"] == "review"
    assert flagged["reasons"] == [{"rule": "blocked_phrase", "phrase": "cheap watches"}]
    assert {"start": 7, "end": 21} in flagged["spans"]
    assert strikes(after) == 1


def test_a_community_adds_to_the_phrases(model):
    toml = """
        phrases = { blocked = ["watches"], blocked_action = "hide" }
        communities.horology.phrases.allowed = ["pocket watches"]
        communities.news.phrases = { blocked = ["clocks"], blocked_action = "review" }
    """
    cases = {
        ("pocket watches", None): "hide",
        ("pocket watches", "horology"): "allow",
        ("pocket watches and other watches", "horology"): "hide",
        ("clocks", "horology"): "allow",
        ("clocks", "news"): "review",
        ("watches", "news"): "review",
    }
    comments = [Comment("c", text, community=community) for text, community in cases]
    assert actions(judge(model, toml, *comments)) == list(cases.values())


def test_an_allowed_phrase_excuses_only_itself(model):
    band = "I saw Stupid Morons play live last night."
    assert actions(judge(model, "", band)) == ["review"]
    verdicts = judge(
        model, 'phrases.allowed = ["stupid morons"]', band, f"{band} You are an idiot."
    )
    assert actions(verdicts) == ["allow", "review"]


@pytest.mark.parametrize(
    ("phrase", "text"),
    [("1488", "1488"), ("spam.example", "see https://spam.example/a"), ("дурак", "Ты ДУРАК!")],
)
def test_numbers_sites_and_other_scripts_can_be_blocked(model, phrase, text):
    assert actions(judge(model, f'phrases.blocked = ["{phrase}"]', text)) == ["review"]


@pytest.mark.parametrize("words", [INSULT, "cheap watches"])
def test_a_quotation_gives_review_at_most_and_no_strike(model, words):
    toml = """
        input.markup = "markdown"
        thresholds.toxic.hide = 0.5
        phrases = { blocked = ["cheap watches"], blocked_action = "hide" }
    """
    quoted, own = judge(model, toml, f"> {words}\n\nPlease keep it civil.", words)
    assert actions([quoted, own]) == ["review", "hide"]
    assert [reason.get("quoted") for reason in quoted["reasons"]] == [True]
    assert strikes(own) == 0


def test_history_changes_nothing_by_default(model, borderline):
    text, score = borderline
    toml = f"thresholds.toxic.review = {score + 0.01}"
    assert actions(judge(model, toml, *[INSULT] * 20, text))[-1] == "allow"


def test_a_repeat_offender_is_reviewed_sooner_and_earns_no_strike_by_it(model, borderline):
    text, score = borderline
    toml = f"""
        thresholds.toxic = {{ review = {score + 0.01}, hide = {score + 0.01} }}
        repeat_offenders = {{ enabled = true, strikes = 2 }}
        communities.lenient.repeat_offenders.enabled = false
    """
    elsewhere, stranger = Comment("x", text, "kim", None, "lenient"), Comment("y", text)
    verdicts = judge(model, toml, INSULT, text, INSULT, text, FRIENDLY, elsewhere, stranger)
    assert actions(verdicts) == ["hide", "allow", "hide", "review", "allow", "allow", "allow"]
    [reason] = verdicts[3]["reasons"]
    assert (reason["rule"], reason["score"], reason["strikes"]) == ("repeat_offender", score, 2)
    assert strikes(verdicts[4]) == 2


def test_history_as_evidence_lifts_only_borderline_text(model, borderline):
    text, score = borderline
    toml = f"thresholds.toxic = {{ review = {score + 0.01}, hide = {score + 0.01} }}"
    first, *_, lifted, clean = judge(
        model.with_evidence(EVIDENCE), toml, text, *[INSULT] * 30, text, FRIENDLY
    )
    assert actions([first, lifted, clean]) == ["allow", "review", "allow"]
    assert clean["scores"]["toxic"] < CLEAN_BELOW
    assert lifted["scores"] == first["scores"]
    assert lifted["reasons"][0]["rule"] == "history_evidence"
    assert strikes(clean) == 30


def test_the_policy_hash_follows_content_only(model):
    def policy_id(toml):
        return pipeline(model, toml).policy.id

    assert policy_id('phrases.blocked = ["a", "b"]') == policy_id('phrases.blocked = ["b", "a"]')
    assert policy_id("") == policy_id('thresholds.toxic.review = 0.5\nkafka.group_id = "other"')
    changes = [
        "",
        "thresholds.toxic.review = 0.4",
        "communities.news.thresholds.toxic.review = 0.4",
        'phrases.allowed = ["a"]',
        'phrases.blocked = ["a"]',
        "repeat_offenders.enabled = true",
        'input.markup = "html"',
    ]
    assert len(set(map(policy_id, changes))) == len(changes)
