"""An evaluation as tables. What an operator asks comes first, and the statistics follow."""

import math
from collections.abc import Mapping

from models.metrics.corpus import Corpus
from models.metrics.quality import Quality
from worker.offline.evaluate.excerpts import shortened
from worker.offline.evaluate.outcomes import RuleKey
from worker.offline.evaluate.summary import Evaluation, Group
from worker.output.tables import (
    UNKNOWN,
    TextTable,
    decimal,
    level,
    percent,
    with_interval,
    with_margin,
)

FIGURE_NAMES = {
    "auc": "ROC AUC",
    "average_precision": "Average precision",
    "auk": "Area under kappa (AUK)",
    "accuracy": "Accuracy",
    "recall": "Recall (accuracy on toxic)",
    "clean_accuracy": "Accuracy on clean",
    "precision": "Precision",
    "f1": "F1",
    "kappa": "Kappa",
}
_LISTED_RULES = 50
_EXAMPLE_CHARS = 100
_BASES = {
    "all": "",
    "sample": " Recall and missed abuse are estimated from the random sample.",
    "flags": " Hardly any allowed comment has a label, so what is missed is unknown.",
}


def evaluation_tables(evaluation: Evaluation, community: str | None = None) -> list[TextTable]:
    """For all comments, or for one of the listed communities."""
    group = evaluation.overall if community is None else evaluation.communities[community]
    tables = [_verdicts(group)]
    if community is None:
        tables.append(_communities(evaluation.communities))
    tables += rule_tables(group)
    if toxic := group.scores.get("toxic"):
        tables += [_toxic(toxic, group, evaluation), _eleven_points(toxic), _calibration(toxic)]
    tables.append(_other_scores(group))
    if community is None:
        tables.append(_corpus(evaluation.corpus))
    return [table for table in tables if table.rows]


def rule_name(key: RuleKey) -> str:
    if key.rule == "custom":
        return f'rule "{key.name}"'
    return " ".join(filter(None, [key.name, key.rule.replace("_", " ")]))


def rule_tables(group: Group, title: str = "Rules") -> list[TextTable]:
    listed = group.rules[:_LISTED_RULES]
    rows = [
        [rule_name(rule.key) + " (exempts)" * rule.exempts, f"{rule.hits:,}", f"{rule.alone:,}"]
        + ([f"{rule.labelled:,}", with_interval(rule.precision, 2)] if group.verdicts else [])
        for rule in listed
    ]
    columns = ("Rule", "Hits", "Alone", *(("Labelled", "Precision") if group.verdicts else ()))
    caption = "Alone: the hits that met no other rule."
    if group.verdicts and any(rule.exempts for rule in listed):
        caption += " A rule that exempts is right where the comment is clean."
    if len(group.rules) > len(listed):
        caption += f" --json lists all {len(group.rules):,} rules."
    examples = [
        (rule.key.name or rule_name(rule.key), example.id, shortened(example.text, _EXAMPLE_CHARS))
        for rule in listed
        if rule.key.rule != "threshold"
        for example in rule.examples
    ]
    return [
        TextTable(title, columns, rows, caption),
        TextTable(f"{title}: examples", ("Rule", "Id", "Text"), examples),
    ]


def verdict_figures(group: Group, action: str = "flagged") -> dict[str, str]:
    """Whole verdicts against the labels, by heading."""
    if not (quality := group.verdicts.get(action)):
        return dict.fromkeys(["Precision", "Recall", "Abuse missed"], "-")
    precision, recall, missed = (quality.figures[n] for n in ("precision", "recall", "missed"))
    return {
        "Precision": with_interval(precision, 2),
        "Recall": UNKNOWN if group.coverage == "flags" else with_interval(recall, 2),
        "Abuse missed": UNKNOWN if group.coverage == "flags" else with_interval(missed, 0),
    }


def _load(count: int, group: Group) -> dict[str, str]:
    share = {"Share": percent(count / max(group.comments, 1))}
    return share | ({"A day": f"{count / group.days:,.1f}"} if group.days else {})


def _verdicts(group: Group) -> TextTable:
    rows = [
        {"": action.capitalize(), "Comments": f"{count:,}"}
        | _load(count, group)
        | (verdict_figures(group, action) if group.verdicts else {})
        for action, count in (("flagged", group.flagged), ("hidden", group.hide))
    ]
    caption = "Flagged comments include the hidden ones."
    if group.coverage:
        rows[1]["Abuse missed"] = ""
        caption += (
            " Precision is the share of them that is right, and recall the share of abuse that is "
            f"caught.{_BASES[group.coverage]} In brackets: 95% intervals."
        )
    title = f"Verdicts on {group.comments:,} comments, from every score and rule"
    return TextTable.of(title, rows, caption)


def _communities(groups: Mapping[str, Group]) -> TextTable:
    labelled = any(group.verdicts for group in groups.values())
    rows = [
        {"Community": name, "Comments": f"{group.comments:,}", "Flagged": f"{group.flagged:,}"}
        | _load(group.flagged, group)
        | (verdict_figures(group) if labelled else {})
        for name, group in groups.items()
    ]
    return TextTable.of("Flags by community", rows)


def _toxic(quality: Quality, group: Group, evaluation: Evaluation) -> TextTable:
    counts, is_overall = quality.counts, group is evaluation.overall
    source = f" ({evaluation.threshold_source})" if is_overall else ""
    rows = [
        ("Labelled", f"{counts.total:,.0f}, of which {counts.positives:,.0f} toxic"),
        ("Threshold", level(group.thresholds["toxic"].review) + source),
    ]
    for name, title in FIGURE_NAMES.items():
        is_unknown = group.coverage == "flags" and math.isnan(quality.figures[name].value)
        rows.append((title, UNKNOWN if is_unknown else with_interval(quality.figures[name])))
    if best := quality.details.get("best_kappa"):
        rows.append(("Peak of the kappa curve", f"{best['kappa']:.3f} at {best['threshold']:.3g}"))
    if evaluation.history_gain and is_overall:
        rows.append(("AUC gained from history", with_interval(evaluation.history_gain)))
    caption = (
        "These figures leave out the flags that only other scores and rules give, so they can "
        "differ from those of whole verdicts. In brackets: 95% intervals."
    )
    return TextTable("The toxic score alone", (), rows, caption)


def _other_scores(group: Group) -> TextTable:
    rows = [
        {
            "Score": name,
            "Labels": f"{quality.counts.total:,.0f}",
            "Threshold": level(group.thresholds[name].review),
            "ROC AUC": with_margin(quality.figures["auc"]),
            "Precision": with_margin(quality.figures["precision"]),
            "Recall": (
                UNKNOWN if group.coverage == "flags" else with_margin(quality.figures["recall"])
            ),
        }
        for name, quality in group.scores.items()
        if name != "toxic"
    ]
    return TextTable.of("Other scores, each alone", rows)


def _eleven_points(quality: Quality) -> TextTable:
    points = quality.details.get("precision_11_point", [])
    rows = [(f"{step / 10:.1f}", decimal(precision)) for step, precision in enumerate(points)]
    return TextTable("11-point precision-recall curve", ("Recall", "Precision"), rows)


def _calibration(quality: Quality) -> TextTable:
    bins = quality.details["calibration"]
    rows = [
        (decimal(promised), decimal(observed), f"{comments:,}")
        for comments, promised, observed in zip(
            bins["comments"], bins["promised"], bins["observed"], strict=True
        )
        if comments
    ]
    caption = f"Calibration error {bins['error']:.3f}, Brier score {bins['brier']:.3f}."
    return TextTable("Calibration", ("Mean score", "Share toxic", "Comments"), rows, caption)


def _corpus(corpus: Corpus) -> TextTable:
    rows = [
        ("Comments", f"{corpus.documents:,}"),
        ("Words", f"{corpus.words:,}"),
        ("Distinct words", f"{corpus.distinct_words:,} ({percent(corpus.distinct_share)})"),
        ("Words per sentence", f"{corpus.words_per_sentence:.1f}"),
        ("Words per comment", f"{corpus.words_per_document:.1f}"),
        ("Commonest words", ", ".join(f"{w:.30} ({n:,})" for w, n in corpus.commonest.items())),
    ]
    sample = f"Words are counted in an even sample of {corpus.sampled:,} comments."
    return TextTable("Corpus", (), rows, sample if corpus.sampled < corpus.documents else "")
