PYTHON ?= python3
BIN := .venv/bin
export PATH := $(CURDIR)/$(BIN):$(PATH)
# DATA is the folder of labelled data that docs/model-card.md describes. FILE is a data file.
export DATA FILE
NEEDS_DATA = "$${DATA:?set DATA to the folder of labelled data}"

.PHONY: demo desk test lint bounds faults soak bench encoder model figures results lock

demo: .venv/with-demo  ## comments through Kafka, the model and Redis; FILE=... for your own
	@$(BIN)/python -m examples.demo $${FILE:+"$$FILE"}

desk: .venv/with-demo  ## the moderators' desk on the demo's stack; FILE=... for your own comments
	@$(BIN)/python -m examples.desk $${FILE:+"$$FILE"}

test: lint  ## lint, types and tests; with DATA=... also the quality tests
	@# Compile the kernel once, before the test processes each would.
	$(BIN)/flagline score examples/comments.jsonl > /dev/null
	$(BIN)/pytest --numprocesses auto --maxprocesses 4 --dist worksteal

lint: .venv/with-dev
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/lint-imports
	$(BIN)/mypy

bounds: .venv/with-dev  ## the kernel's tests, compiled with bounds checks
	NUMBA_BOUNDSCHECK=1 NUMBA_CACHE_DIR=.venv/bounds $(BIN)/pytest --quiet tests/features/text \
		tests/features/test_phrases.py tests/features/test_language.py tests/models/formats

faults: .venv/with-dev  ## every fault, on a real Apache Kafka broker
	$(BIN)/pytest tests/faults --all-faults

soak: .venv/with-dev  ## a million comments under 50 faults
	$(BIN)/python -m tests.faults.soak

bench: .venv/with-bench  ## speed and memory beside the peers
	$(BIN)/python -m benchmarks $(NEEDS_DATA)

encoder: .venv/with-rebuild  ## fine-tune a new encoder; also needs torch, transformers and onnx
	$(BIN)/python -m models.shipped.build encoder $(NEEDS_DATA)

model: .venv/with-rebuild  ## train both shipped models
	$(BIN)/python -m models.shipped.build build $(NEEDS_DATA)

figures: .venv/with-dev  ## the model card's figures
	$(BIN)/python -m benchmarks.quality $(NEEDS_DATA)

results: .venv/with-dev  ## docs/results.md
	$(BIN)/python -m benchmarks.published $(NEEDS_DATA)

LOCK := uv pip compile pyproject.toml --quiet --python-version 3.11 --no-header --no-annotate
lock:  ## needs uv
	$(LOCK) --extra dev --extra bench --output-file requirements-dev.lock
	$(LOCK) --constraint requirements-dev.lock --output-file requirements.lock

.PRECIOUS: .venv/with-%
.venv/with-%: pyproject.toml requirements-dev.lock
	@echo "Installing Flagline and its '$*' extra into .venv" >&2
	@test -x $(BIN)/pip || $(PYTHON) -m venv .venv
	@$(BIN)/pip install --quiet --constraint requirements-dev.lock --editable ".[$*]"
	@touch $@
