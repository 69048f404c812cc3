"""Flagline as users install it: outside the checkout, with nothing compiled yet."""

import json
import os
import re
import shutil
import subprocess
import sys
import uuid
import zipfile
from pathlib import Path

import pytest

from examples.servers.process import Process
from tests.fixtures.desk import PASSWORD, moderate
from tests.fixtures.workers import RUDE, comment

ROOT = Path(__file__).parents[1]
PACKAGES = ("features", "models", "worker")
BUILDERS = re.compile(r"/build(/|\.py)")


def pip(*arguments):
    command = [sys.executable, "-m", "pip", *map(str, arguments)]
    subprocess.run(
        [*command, "--quiet", "--no-deps", "--no-build-isolation", "--no-index"], check=True
    )


def files(folder):
    found = (path for package in PACKAGES for path in (folder / package).rglob("*"))
    return {
        str(path.relative_to(folder))
        for path in found
        if path.is_file() and "__pycache__" not in path.parts
    }


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    folder = tmp_path_factory.mktemp("wheel")
    pip("wheel", ROOT, "--wheel-dir", folder)
    return next(folder.glob("flagline-*.whl"))


def test_a_git_url_installs_what_the_wheel_holds(wheel, tmp_path):
    if not shutil.which("git"):
        pytest.skip("needs git")
    repository = tmp_path / "repository"
    for name in ("pyproject.toml", "README.md", "LICENSE", ".gitignore", *files(ROOT)):
        (repository / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(ROOT / name, repository / name)
    git = ["git", "-C", repository, "-c", "user.name=Test", "-c", "user.email=test@example.org"]
    for step in (["init"], ["add", "."], ["commit", "--no-gpg-sign", "-m", "All"]):
        subprocess.run([*git, *step], check=True, capture_output=True)
    pip("install", f"git+{repository.as_uri()}", "--target", tmp_path / "installed")
    held = {name for name in zipfile.ZipFile(wheel).namelist() if name.startswith(PACKAGES)}
    assert (
        files(tmp_path / "installed")
        == held
        == {name for name in files(ROOT) if not BUILDERS.search(name)}
    )


def test_the_wheel_has_both_models_the_worker_and_the_desk(wheel, tmp_path, deploy):
    pip("install", wheel, "--target", tmp_path / "installed")
    env = {key: value for key, value in os.environ.items() if not key.startswith("NUMBA_")}
    env["PYTHONPATH"] = str(tmp_path / "installed")

    def flagline(*arguments, input=None):
        command = [tmp_path / "installed/bin/flagline", *arguments]
        done = subprocess.run(command, input=input, cwd=tmp_path, env=env, capture_output=True)
        assert done.returncode == 0, done.stderr
        return done

    assert flagline("--version").stdout.startswith(b"flagline 0.")
    first, second = (flagline("score", "-", input=comment("c1", RUDE)) for _ in range(2))
    assert json.loads(first.stdout)["action"] != "allow"
    assert b"Compiling" in first.stderr
    assert (second.stdout, second.stderr) == (first.stdout, b"")

    deep = flagline("score", "-", "--model", "deep", input=comment("c1", RUDE))
    assert json.loads(deep.stdout)["action"] != "allow"

    deployment = deploy(review_topic=f"review-{uuid.uuid4().hex}")
    deployment.broker.create_topics(deployment.kafka.review_topic)
    deployment.send(comment("c1", RUDE))
    flagline("run", "--config", deployment.path, "--until-caught-up")
    assert deployment.flags() == [json.loads(first.stdout)]

    flagline("desk", "add-user", "ana", "--config", deployment.path, input=PASSWORD.encode())
    command = [tmp_path / "installed/bin/flagline", "desk", "-c", deployment.path, "--port", "0"]
    with Process(list(map(str, command)), tmp_path, env) as desk:
        moderate(desk)
