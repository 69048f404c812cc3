"""The sections of the results page. Each runs its commands and gives its Markdown."""

import json
import random
from collections.abc import Callable, Sequence

import numpy as np

from benchmarks.published.commands import Commands, Figures, accuracy, difference, effect, table
from benchmarks.published.leak import leaked_figures
from models.shipped.build.corpora import read

INTRODUCTION = """\
# Published methods: their figures and ours

`python -m benchmarks.published DATA` writes this page; name sections after `DATA` to redo only
those. It needs every [language resource](recipes.md#language-resources).

Unless a section says otherwise, the data is the 3,947 training comments of Impermium's
"Detecting Insults in Social Commentary" (Kaggle, 2012), with the bad-word list that circulates as
Google's. Feature selection, scaling, the prior's variance and the threshold are fitted inside each
fold. Brackets hold 95% intervals. A difference is "unclear" if its paired interval includes zero;
the intervals are not corrected for the number of comparisons."""

_PAPER_ACCURACY = 0.866
_PAPER_BOUNDARIES = {"At zero": (0.934, 0.682, 0.866), "Moved below zero": (0.879, 0.752, 0.844)}
_LEAKED_SHARES = (0.5, 0.1)
_TRIED = {
    "word_ngrams=2": "no help",
    "word_ngrams=3": "no help",
    "char_ngrams=[3,4,5,6]": "no help",
    "study.tags=true": "no help",
    "autocorrect=true": "no help",
    "study.chunks=true": "left for later",
    "solver=newton": "left for later",
    "variance=1e6": "worse: it is next to no prior",
    "weighting=tf-idf logarithm=true scaling=length": "not tried",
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
    return table(("", "Published", "Ours"), rows)


def paper(run: Commands) -> str:
    options = ("--folds", 10, "--recipe", "paper", "--bad-words", run.bad_words)
    ours = run.evaluate(run.impermium(), *options)
    leaked = {s: leaked_figures(run.impermium(), run.bad_words, s, 10) for s in _LEAKED_SHARES}
    rows = [
        ["Published", f"{_PAPER_ACCURACY:.1%}"],
        ["Ours: the largest 50% of weights, chosen inside each fold", accuracy(ours)],
        *(
            [f"Leaking: the largest {share:.0%}, chosen on all rows before the folds", accuracy(f)]
            for share, f in leaked.items()
        ),
    ]
    columns = (
        "Boundary",
        "On the rest",
        "On insults, published",
        "Ours",
        "Overall, published",
        "Ours",
    )
    return f"""\
`flagline evaluate train.jsonl.gz --folds 10 --recipe paper --bad-words google.txt`

{table(("", "Accuracy"), rows)}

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
    results = run.compare("--recipe", "paper", "--add-steps")
    published = ["78.5%", *["better"] * (len(results) - 1)]
    unconfirmed = [f"`{r['name'][2:]}`" for r in results[1:] if effect(r, "accuracy") != "better"]
    return f"""\
`flagline compare --recipe paper --add-steps`, 5 folds. Each row is compared with the one above.

{_accuracy_table(results, published)}

Not confirmed as a gain in accuracy: {", ".join(unconfirmed) or "none"}."""


def tried(run: Commands) -> str:
    results = run.compare("--recipe", "paper", *(f"--try={change}" for change in _TRIED))
    return f"""\
`flagline compare --recipe paper --try KEY=VALUE`, 5 folds. Each row is compared with the first.

{_accuracy_table(results, ["", *_TRIED.values()])}"""


def learners(run: Commands) -> str:
    changes = ("--try=study.learner=naive-bayes", "--try=study.learner=svm")
    results = run.compare("--recipe", "unigrams", "--folds", 10, *changes)
    return f"""\
`flagline compare --recipe unigrams --folds 10 --try study.learner=...`. The first row is logistic
regression. All three get a cross-validated threshold, and the SVM a cross-validated penalty.

{_accuracy_table(results, ["78.5%", *["about 5 points worse, or more"] * 2])}"""


def _accuracy_table(results: Sequence[Figures], published: Sequence[str]) -> str:
    rows = [
        [
            f"`{r['name']}`",
            claim,
            f"{r['accuracy']:.1%}",
            difference(r, "accuracy"),
            effect(r, "accuracy"),
            f"{r['auc']:.3f} {effect(r, 'auc')}".strip(),
        ]
        for r, claim in zip(results, published, strict=True)
    ]
    return table(("Recipe", "Published", "Accuracy", "Difference", "Finding", "AUC"), rows)


def vocabulary(run: Commands) -> str:
    results = run.compare("--recipe", "scholtes", "--add-steps")
    rows = [
        [
            f"`{r['name']}`",
            f"{r['features']:,}",
            f"{r['f1']:.3f}",
            difference(r, "f1"),
            effect(r, "f1"),
        ]
        for r in results
    ]
    named = {result["name"]: result for result in results}
    before, after = named["+ learner = svm"], named["+ lemmas"]
    features, f1 = (after[figure] / before[figure] - 1 for figure in ("features", "f1"))
    return f"""\
`flagline compare --recipe scholtes --add-steps`, 5 folds. Each row is compared with the one above.

{table(("Recipe", "Features", "F1", "Difference", "Finding"), rows)}

On Reuters news, the paper's steps up to lemmas changed the number of features by -54% and F1 by up
to +11.3%; synonyms and Jaro-Winkler then lost quality. On these comments the same steps change the
features by {features:+.0%} and F1 by {f1:+.1%}. We have not run them on Reuters."""


def domains(run: Commands) -> str:
    file, choose = run.scratch / "sites.jsonl", random.Random(0)
    comments = [
        {"text": row["text"], "label": row["label"], "community": site}
        for site in _SITES
        for row in choose.sample(read(run.data, f"train/{site}"), _ROWS_PER_SITE)
    ]
    file.write_text("".join(json.dumps(comment) + "\n" for comment in comments))
    results = run.compare("--domains", file=file)
    rows = [
        [
            r["name"],
            f"{r['accuracy']:.1%}",
            r["against"] or "",
            difference(r, "accuracy"),
            effect(r, "accuracy"),
        ]
        for r in results
    ]
    gains = {r["name"]: 100 * (r["accuracy"] - results[0]["accuracy"]) for r in results}
    best = max(("feda", "mdr", "mtrl"), key=gains.__getitem__)
    return f"""\
`flagline compare --domains`, 5 folds, on {_ROWS_PER_SITE:,} comments from each of four of the
[default model's sets](model-card.md), whose rates of abuse differ widely:
{", ".join(_SITES)}. This is not the paper's data.

{table(("Method", "Accuracy", "Against", "Difference", "Finding"), rows)}

The paper finds that DOM-ID alone brings about half of what FEDA, MDR and MTRL gain, and that some
of their gain survives shuffled domains. Here the best of them is `{best}`. In points over pooling,
it gains {gains[best]:.1f}, or {gains[f"{best}, shuffled"]:.1f} on shuffled domains.
DOM-ID gains {gains["dom-id"]:.1f}, or {gains["dom-id, shuffled"]:.1f} on shuffled domains.

A control can beat the real thing. Shuffled within each class, a name still tells how likely abuse
is, and no longer repeats what the text's style gives away."""


SECTIONS: dict[str, tuple[str, Callable[[Commands], str]]] = {
    "default": ("Adapting the default model", default_model),
    "paper": ("Heh (2013): the final system", paper),
    "steps": ("Heh: step by step", steps),
    "tried": ("Heh: what was tried or left for later", tried),
    "learners": ("Heh: the three learners", learners),
    "vocabulary": ("Scholtes and van Cann: a smaller vocabulary", vocabulary),
    "domains": ("Joshi et al. (2012): domains", domains),
}
