import os
import re
import signal
import subprocess
import sys
from contextlib import closing, contextmanager

import psutil
import pytest

from examples.servers.process import free_port, wait_for
from examples.servers.worker import CHECKOUT
from tests.fixtures.desk import Client
from tests.fixtures.workers import KIND, RUDE
from worker.inputs.events import MAX_TEXT_CHARS


@pytest.fixture
def scratch(tmp_path):
    (tmp_path / "scratch").mkdir()
    return tmp_path / "scratch"


@contextmanager
def demo(scratch, *arguments):
    """Gives the process once its worker runs, and checks afterwards that nothing is left."""
    elsewhere = f"redis://127.0.0.1:{free_port()}"  # the user's settings must not reach the demo
    env = os.environ | {"TMPDIR": str(scratch), "FLAGLINE_REDIS__URL": elsewhere, "COLUMNS": "200"}
    command = [sys.executable, "-m", "examples.demo", *arguments]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen(command, cwd=CHECKOUT, env=env, **pipes) as process:
        try:
            parent = psutil.Process(process.pid)
            wait_for(lambda: len(parent.children()) == 3 or process.poll(), "servers and a worker")
            assert process.poll() is None, process.communicate()
            children = parent.children()
            yield process
        finally:
            process.terminate()
    assert not any(child.is_running() for child in children)
    assert not list(scratch.glob("flagline-demo-*"))


def test_the_sample_comes_out_as_flags(scratch):
    with demo(scratch) as process:
        out, _ = process.communicate()
    assert process.returncode == 0
    assert "Read the article, you stupid idiot." in out
    assert "commute by ten minutes" not in out
    assert "of 20 comments flagged" in out


def test_a_users_file_is_shown_as_text_and_its_bad_rows_are_named(scratch, tmp_path):
    path = tmp_path / "mine.csv"
    too_long = "a" * (MAX_TEXT_CHARS + 1)
    path.write_text(f"Comment;Version\n{KIND};1\n[bold]\x1b[2J {RUDE};1\n{too_long};1\n")
    with demo(scratch, path) as process:
        out, err = process.communicate()
    assert process.returncode == 1
    assert "line 4" in err
    assert "[bold]" in out
    assert "\x1b" not in out
    assert "1 of 2 comments flagged" in out


def test_ctrl_c_cleans_up(scratch):
    with demo(scratch) as process:
        process.send_signal(signal.SIGINT)
        _, err = process.communicate()
    assert process.returncode == 130
    assert "Traceback" not in err


def test_the_desks_demo_deals_the_workers_flags_and_removes_its_data(scratch):
    command, env = [sys.executable, "-m", "examples.desk"], os.environ | {"TMPDIR": str(scratch)}
    with subprocess.Popen(
        command, cwd=CHECKOUT, env=env, stdout=subprocess.PIPE, text=True
    ) as process:
        try:
            said = "".join(process.stdout.readline() for _ in range(3))
            url, password = re.search(r"(http\S+).*password (\w+)", said, re.DOTALL).groups()
            with closing(Client(url)) as client:
                client.log_in("ana", password)
                raid = "/queue?rule=blocked_phrase"
                wait_for(lambda: "8 copies" in client.get(raid).text, "the raid")
                page = client.get("/record?comment=c4").text
        finally:
            process.terminate()
    assert re.search(r"<mark>.*idiot.*</mark>", page)
    assert re.search(r"Toxicity scored [\d.]+\. (Review|Hiding) starts at", page)
    assert not list(scratch.glob("flagline-demo-*"))
