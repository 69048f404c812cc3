"""Many comments under many faults, then one audit: `python -m tests.faults.soak`."""

import argparse
import shutil
import signal
import sys
import tempfile
import time
from pathlib import Path

from examples.servers.apache_kafka import apache_kafka
from tests.faults.faults import FAULTS
from tests.faults.rig import Rig


def schedule(random, length):
    """Every kind of fault once, in random order, before any comes again."""
    names = []
    while len(names) < length:
        names += random.sample(list(FAULTS), len(FAULTS))
    return names[:length]


def main():
    parser = argparse.ArgumentParser(prog="python -m tests.faults.soak", description=__doc__)
    parser.add_argument("--comments", type=int, default=1_000_000)
    parser.add_argument("--faults", type=int, default=50)
    parser.add_argument("--seed", type=int, default=1)
    options = parser.parse_args()
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    folder, started = Path(tempfile.mkdtemp(prefix="flagline-soak-")), time.monotonic()
    print(f"Logs and data are in {folder}, and stay there if the soak fails.", file=sys.stderr)

    with (
        apache_kafka(folder / "kafka", nodes=3) as broker,
        Rig(broker, folder, options.seed) as rig,
    ):
        for number, name in enumerate(schedule(rig.random, options.faults), 1):
            seconds, sent = time.monotonic() - started, rig.traffic.comments
            print(f"{seconds:4.0f} s {sent:>10,} comments  fault {number}: {name}", file=sys.stderr)
            rig.suffer(FAULTS[name], max(0, options.comments * number // options.faults - sent))
        result = rig.finish(seconds=1800)

    print(f"{rig.traffic.comments:>10,} comments\n{options.faults:>10,} faults\n{result}")
    if result.problems:
        return 1
    seconds = time.monotonic() - started
    print(f"None lost, none counted twice, and all repeats identical, in {seconds:.0f} s.")
    shutil.rmtree(folder)
    return 0


if __name__ == "__main__":
    sys.exit(main())
