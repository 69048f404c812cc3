import subprocess
import sys

from examples.servers.worker import environment

# Numba imports its compiler's back end only to compile, and that is the memory that would stay.
FIRST_START = """
import sys
from worker.stream.compiling import compile_apart
from worker.stream.kafka import wire
from worker.pipeline import load_pipeline
compile_apart()
load_pipeline(None).warm_up()
wire.warm_up()
print("numba.np.linalg" in sys.modules)
"""


def test_a_first_start_compiles_in_another_process_and_says_so(tmp_path):
    env = environment() | {"NUMBA_CACHE_DIR": "cache", "FLAGLINE_PHRASES__BLOCKED": "watches"}
    done = subprocess.run(
        [sys.executable, "-c", FIRST_START], cwd=tmp_path, env=env, capture_output=True, check=True
    )
    assert (done.stdout, done.stderr.count(b"Compiling")) == (b"False\n", 1)
