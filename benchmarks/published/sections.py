"""The sections of the results page. Each runs its commands and gives its Markdown."""

import json
import random
from collections.abc import Callable, Sequence

import numpy as np

from benchmarks.published.commands import Commands, Figures, accuracy, judged, table
from benchmarks.published.leak import leaked_figures
from models.papers.study.method import DOMAIN_METHODS
from models.shipped.build.corpora import read

INTRODUCTION = """\
# Published methods: their figures and ours

`python -m benchmarks.published DATA` writes this page. The data is Impermium's 3,947 training
comments (Kaggle, 2012), with Google's bad-word list. Every setting is chosen inside each fold.
Brackets hold 95% intervals. "Better" and "worse" mark a difference whose paired interval leaves out
zero, uncorrected for the number of comparisons."""

_PAPER_ACCURACY = 0.866
_PAPER_BOUNDARIES = {"At zero": (0.934, 0.682, 0.866), "Moved below zero": (0.879, 0.752, 0.844)}
_LEAKED_SHARES = (0.5, 0.1)
_TRIED = {
    "word_ngrams=2": "no help",
    "word_ngrams=3": "no help",
    "char_ngrams=[3,4,5,6]": "no help",
    "study.tags=true": "no help",
    "autocorrect=true": "no help",
    "study.chunks=true": "untried",
    "solver=newton": "untried",
    "variance=1e6": "worse",
    "weighting=tf-idf logarithm=true scaling=length": "untried",
}
_SITES = ("wikipedia", "civil_comments", "davidson", "hatexplain")
_ROWS_PER_SITE = 1000


def default_model(run: Commands) -> str:
    folded = run.evaluate(run.impermium(), "--folds", 10)
    model = run.scratch / "adapted.flagline"
    run.run("train", run.impermium(), run.impermium("test"), "--output", model)
    verified = run.evaluate(run.impermium("verification"), "--model", model)
    low, high = verified["intervals"]["auc"]
    rows = [
        ["`evaluate train.jsonl.gz --folds 10`, accuracy", "86.6% (Heh)", accuracy(folded)],
        [
            "`train` on train and test, AUC on verification",
            ".8425 (the competition's winner)",
            f"{verified['auc']:.4f} ({low:.4f} to {high:.4f})",
        ],
    ]
    return table(("Run", "Published", "Ours"), rows)


def paper(run: Commands) -> str:
    options = ("--folds", 10, "--recipe", "paper", "--bad-words", run.bad_words)
    ours = run.evaluate(run.impermium(), *options)
    leaked = {s: leaked_figures(run.impermium(), run.bad_words, s, 10) for s in _LEAKED_SHARES}
    rows = [
        ["Published", f"{_PAPER_ACCURACY:.1%}"],
        ["The largest 50% of weights, chosen inside each fold", accuracy(ours)],
        *(
            [f"The largest {share:.0%}, chosen before the folds", accuracy(f)]
            for share, f in leaked.items()
        ),
    ]
    columns = (
        "Boundary",
        "Harmless",
        "Insults, published",
        "Ours",
        "Overall, published",
        "Ours",
    )
    return f"""\
`flagline evaluate train.jsonl.gz --folds 10 --recipe paper --bad-words google.txt`

{table(("Run", "Accuracy"), rows)}

{_verdict(ours, list(leaked.values()))}

The paper also moves the boundary. At the same accuracy on harmless comments, read off our curve:

{table(columns, _boundaries(ours))}"""


def _verdict(ours: Figures, leaked: Sequence[Figures]) -> str:
    if ours["accuracy"] >= _PAPER_ACCURACY:
        return "The published figure is reproduced."
    if max(figures["accuracy"] for figures in leaked) < _PAPER_ACCURACY:
        return "**The published figure is not reproduced**, with or without the leak."
    return (
        "**The published figure is not reproduced.** We reach it only when features are chosen\n"
        "with the held-out labels in view, which says nothing of new comments. We do not know\n"
        "whether the paper chose them that way."
    )


def _boundaries(ours: Figures) -> list[list[str]]:
    rate = (ours["counts"]["caught"] + ours["counts"]["missed"]) / ours["labelled"]
    rows = []
    for name, (clean, caught, overall) in _PAPER_BOUNDARIES.items():
        recall = np.interp(1 - clean, ours["curve"]["false_flag_rate"], ours["curve"]["recall"])
        shares = (clean, caught, recall, overall, rate * recall + (1 - rate) * clean)
        rows.append([name, *(f"{share:.1%}" for share in shares)])
    return rows


def steps(run: Commands) -> str:
    return f"""\
With `compare --recipe paper --add-steps`, each row is compared with the one above. In the paper,
every step helped.

{_accuracy_table(run.compare("--recipe", "paper", "--add-steps"))}"""


def tried(run: Commands) -> str:
    results = run.compare("--recipe", "paper", *(f"--try={change}" for change in _TRIED))
    rows = [
        [*_accuracy_row(result), claim]
        for result, claim in zip(results, ["best", *_TRIED.values()], strict=True)
    ]
    return f"""\
With `compare --recipe paper --try`, each row is compared with the first.

{table(("Recipe", "Accuracy", "AUC", "Published"), rows)}"""


def learners(run: Commands) -> str:
    changes = ("--try=study.learner=naive-bayes", "--try=study.learner=svm")
    return f"""\
With `compare --recipe unigrams --folds 10 --try`. The first row is logistic regression, which won
by about 5 points in the paper.

{_accuracy_table(run.compare("--recipe", "unigrams", "--folds", 10, *changes))}"""


def _accuracy_table(results: Sequence[Figures]) -> str:
    return table(("Recipe", "Accuracy", "AUC"), map(_accuracy_row, results))


def _accuracy_row(result: Figures) -> list[str]:
    return [_name(result), judged(result, "accuracy"), judged(result, "auc")]


def _name(result: Figures) -> str:
    return f"`{result['name'].removeprefix('+ ').replace(' = ', '=')}`"


def vocabulary(run: Commands) -> str:
    results = run.compare("--recipe", "scholtes", "--add-steps")
    rows = [[_name(result), f"{result['features']:,}", judged(result, "f1")] for result in results]
    return f"""\
With `compare --recipe scholtes --add-steps`, each row is compared with the one above.

{table(("Recipe", "Features", "F1"), rows)}

On Reuters news, which we have not run, the steps up to lemmas removed 54% of the features and
raised F1 by up to 11.3%."""


def domains(run: Commands) -> str:
    file, choose = run.scratch / "sites.jsonl", random.Random(0)
    comments = [
        {"text": row["text"], "label": row["label"], "community": site}
        for site in _SITES
        for row in choose.sample(read(run.data, f"train/{site}"), _ROWS_PER_SITE)
    ]
    file.write_text("".join(json.dumps(comment) + "\n" for comment in comments))
    results = run.compare("--domains", file=file)
    found = {result["name"]: judged(result, "accuracy") for result in results}
    rows = [[name, found[name], found.get(f"{name}, shuffled", "n/a")] for name in DOMAIN_METHODS]
    return f"""\
This is `compare --domains` on 1,000 comments from each of Wikipedia, Civil Comments, Davidson and
HateXplain, not on the paper's data. Methods are compared with pooling, and controls with their
method.

{table(("Method", "Accuracy", "Shuffled"), rows)}

As in the paper, a domain's name alone brings part of the gain. A control can win, since a name that
is shuffled within each class still tells how likely abuse is."""


SECTIONS: dict[str, tuple[str, Callable[[Commands], str]]] = {
    "default": ("Adapting the default model", default_model),
    "paper": ("Heh (2013): the final system", paper),
    "steps": ("Heh: step by step", steps),
    "tried": ("Heh: other changes", tried),
    "learners": ("Heh: the three learners", learners),
    "vocabulary": ("Scholtes and van Cann: a smaller vocabulary", vocabulary),
    "domains": ("Joshi et al. (2012): domains", domains),
}
