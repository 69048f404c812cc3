from models.metrics.corpus import Corpus, CorpusCounter


def test_a_small_corpus_is_counted_whole():
    counter = CorpusCounter()
    counter.add(["It's fine. Really fine!", ""])
    counter.add(["Version 2.5 is FINE"])
    corpus = counter.describe()
    assert corpus == Corpus(3, 3, 9, 7, 7 / 9, 3, 3, corpus.commonest)
    assert next(iter(corpus.commonest.items())) == ("fine", 3)


def test_a_large_corpus_is_sampled_evenly():
    counter = CorpusCounter()
    for word in ("early", "late"):
        for _ in range(111):
            counter.add([word] * 1001)
    corpus = counter.describe()
    assert corpus.documents == 222_222
    assert corpus.sampled <= 100_000
    assert abs(corpus.commonest["early"] - corpus.commonest["late"]) <= 1
