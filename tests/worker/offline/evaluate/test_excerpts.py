import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from tests.fixtures.forum import forum_rows
from worker.inputs import Comment
from worker.offline.evaluate.excerpts import KEPT, excerpt
from worker.offline.evaluate.outcomes import Labels, Recorder
from worker.pipeline import load_pipeline


@given(st.text(max_size=60), st.lists(st.tuples(st.integers(0, 60), st.integers(0, 60))))
def test_a_short_text_is_kept_whole_with_exactly_its_spans_marked(text, spans):
    pieces = excerpt(text, spans)
    assert "".join(piece for piece, _ in pieces) == text
    marks = [marked for piece, marked in pieces for _ in piece]
    assert marks == [any(start <= i < end for start, end in spans) for i in range(len(text))]


def test_a_long_text_is_cut_around_its_first_span():
    pieces = excerpt("a" * 9000 + "idiot" + "b" * 9000, [(9000, 9005)])
    assert ("idiot", True) in pieces
    assert sum(len(piece) for piece, _ in pieces) < 500


def test_the_worst_of_all_batches_are_kept_each_text_once():
    pipeline = load_pipeline(None)
    recorder, scores = Recorder(pipeline), {}
    for seed in (0, 1, 1, 2):
        comments = [Comment(row["id"], row["text"]) for row in forum_rows(300, seed)]
        verdicts = pipeline.judge(comments, None)
        recorder.add(verdicts, Labels.unknown(300)._replace(abusive=np.ones(300, "f4")))
        allowed = np.flatnonzero(verdicts.actions == 0)
        scores |= {comments[row].text: verdicts.scores["toxic"][row] for row in allowed}
    outcomes = recorder.finish()
    kept = [shown.toxic for shown in outcomes.worst.of("misses")]
    assert kept == sorted(scores.values())[:KEPT]
    assert len(outcomes.actions) == 1200
