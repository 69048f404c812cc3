"""An evaluation as tables, the corpus first."""

from models.metrics.corpus import Corpus
from models.metrics.quality import Quality
from worker.offline.evaluate.summary import Evaluation, Group
from worker.output.tables import TextTable, decimal, level, percent, with_interval, with_margin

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
_BRIEF = ("auc", "precision", "recall")
_BRIEF_COLUMNS = ("Labels", "Threshold", "ROC AUC", "Precision", "Recall")


def evaluation_tables(evaluation: Evaluation) -> list[TextTable]:
    overall = evaluation.overall
    tables = [_corpus(evaluation.corpus)]
    if toxic := overall.scores.get("toxic"):
        tables += [_figures(toxic, evaluation), _eleven_points(toxic), _calibration(toxic)]
    tables += [_verdicts(overall), _other_scores(overall), _communities(evaluation.communities)]
    return [table for table in tables if table.rows]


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


def _figures(quality: Quality, evaluation: Evaluation) -> TextTable:
    counts, threshold = quality.counts, evaluation.overall.thresholds["toxic"].review
    rows = [
        ("Labelled", f"{counts.total:,.0f}, of which {counts.positives:,.0f} toxic"),
        ("Threshold", f"{level(threshold)} ({evaluation.threshold_source})"),
        *((title, with_interval(quality.figures[name])) for name, title in FIGURE_NAMES.items()),
    ]
    if best := quality.details.get("best_kappa"):
        rows.append(("Peak of the kappa curve", f"{best['kappa']:.3f} at {best['threshold']:.3g}"))
    if evaluation.history_gain:
        rows.append(("AUC gained from history", with_interval(evaluation.history_gain)))
    return TextTable("The toxic score", (), rows, "In brackets: 95% intervals.")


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


def _verdicts(group: Group) -> TextTable:
    rows = []
    for name, count in (("flagged", group.flagged), ("hidden", group.hide)):
        row = [name.capitalize(), f"{count:,}", percent(count / max(group.comments, 1))]
        if quality := group.verdicts.get(name):
            row += [with_interval(quality.figures[figure]) for figure in ("precision", "recall")]
        rows.append(row)
    columns = ("Action", "Comments", "Share", "Precision", "Recall")
    return TextTable("Verdicts, from every score and rule", columns[: len(rows[0])], rows)


def _other_scores(group: Group) -> TextTable:
    rows = [[name, *_brief(group, name)] for name in group.scores if name != "toxic"]
    return TextTable("Other scores", ("Score", *_BRIEF_COLUMNS), rows)


def _communities(groups: dict[str, Group]) -> TextTable:
    labelled = any("toxic" in group.scores for group in groups.values())
    rows = [
        [name, f"{group.comments:,}", percent(group.flagged / group.comments)]
        + (_brief(group, "toxic") if labelled else [])
        for name, group in groups.items()
    ]
    columns = ("Community", "Comments", "Flagged", *(_BRIEF_COLUMNS if labelled else ()))
    return TextTable("Communities", columns, rows)


def _brief(group: Group, name: str) -> list[str]:
    threshold = level(group.thresholds[name].review)
    if not (quality := group.scores.get(name)):
        return ["0", threshold, *["-"] * len(_BRIEF)]
    figures = (with_margin(quality.figures[figure]) for figure in _BRIEF)
    return [f"{quality.counts.total:,.0f}", threshold, *figures]
