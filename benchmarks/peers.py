"""What one would write without Flagline. Each gives one score, and no spans or receipts.

`python -m benchmarks.peers BROKER REDIS_URL` runs the peer worker.
"""

import json
import sys
from collections.abc import Callable, Mapping
from itertools import islice
from pathlib import Path

import confluent_kafka
import fasttext
from profanity_check import predict_prob
from redis import Redis

BATCH = 2000
THRESHOLD = 0.5


def train_fasttext(
    texts: Mapping[str, bool], folder: Path, *, subwords: bool
) -> Callable[[list[str]], object]:
    """Words only, or with bigrams and 4- and 5-grams. It scores texts that have no line break."""
    path = folder / "fasttext.txt"
    with path.open("w", encoding="utf-8") as file:
        for text, toxic in texts.items():
            print(f"__label__{toxic}", *text.split(), file=file)
    features = {"minn": 4, "maxn": 5, "wordNgrams": 2, "bucket": 2**20} if subwords else {}
    # Small vectors are its fastest setting; more epochs would not change its speed.
    model = fasttext.train_supervised(str(path), dim=16, epoch=1, verbose=0, **features)
    predict: Callable[[list[str]], object] = model.predict
    return predict


def script(source: Path, target: Path) -> None:
    """JSON Lines in, alt-profanity-check, JSON Lines out."""
    with source.open("rb") as lines, target.open("w") as output:
        while comments := list(map(json.loads, islice(lines, BATCH))):
            scores = predict_prob([comment["text"] for comment in comments]).tolist()
            output.writelines(f"{_verdict(*pair)}\n" for pair in zip(comments, scores, strict=True))


def worker(broker: str, redis_url: str) -> None:
    """confluent-kafka, `json`, alt-profanity-check and pipelined HINCRBY."""
    consumer = confluent_kafka.Consumer(
        {
            "bootstrap.servers": broker,
            "group.id": "peer",
            "auto.offset.reset": "earliest",
            "enable.auto.commit": False,
            "fetch.wait.max.ms": 10,
            "fetch.queue.backoff.ms": 10,
        }
    )
    consumer.subscribe(["comments"])
    producer = confluent_kafka.Producer({"bootstrap.servers": broker})
    counters = Redis.from_url(redis_url).pipeline(transaction=False)
    while True:
        if not (messages := consumer.consume(BATCH, timeout=0.01)):
            continue
        comments = [json.loads(message.value()) for message in messages]
        scores = predict_prob([comment["text"] for comment in comments]).tolist()
        for comment, score in zip(comments, scores, strict=True):
            for key in (f"author:{comment['author_id']}", f"thread:{comment['thread_id']}"):
                counters.hincrby(key, "comments")
                if score >= THRESHOLD:
                    counters.hincrby(key, "flagged")
            if score >= THRESHOLD:
                producer.produce("flags", _verdict(comment, score), comment["id"])
        counters.execute()
        producer.flush()
        consumer.commit(asynchronous=False)


def _verdict(comment: Mapping[str, object], score: float) -> str:
    return json.dumps({"id": comment["id"], "score": score, "flagged": score >= THRESHOLD})


if __name__ == "__main__":
    worker(*sys.argv[1:])
