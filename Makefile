PYTHON ?= python$(shell cat .python-version)
BIN := .venv/bin
STUBS ?= libs/wire/fairtrial_wire/v1
LOCK := uv pip compile --quiet --universal --python-version 3.14 --generate-hashes --no-header --no-annotate

.PHONY: demo test test-slow test-cluster lint format bench docs stubs lock

.venv/installed: pyproject.toml requirements/dev.txt
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --no-deps --require-hashes -r requirements/dev.txt
	$(BIN)/python -m pip install --quiet --no-deps --no-build-isolation --editable .
	$(BIN)/python -m compileall -q libs services
	touch $@

demo: .venv/installed
	$(BIN)/fairtrial -C examples/support-desk run --benchmark triage --agent offline
	@echo
	@echo "That Agent replays fixed answers. To try a real model:"
	@echo "  OPENAI_API_KEY=... $(BIN)/fairtrial -C examples/support-desk run -b triage -m openai/gpt-5"

test: .venv/installed
	$(BIN)/pytest -q -n 3 --dist worksteal -m "not slow and not cluster"

test-slow: .venv/installed
	$(BIN)/pytest -q -n 4 --dist worksteal --timeout 900 --durations 15 -m "slow and not cluster"

# One process, so that one cluster serves them all.
test-cluster: .venv/installed
	$(BIN)/pytest -q --timeout 900 --durations 15 -m cluster tests/cluster

lint: .venv/installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy libs/*/fairtrial* services/*/fairtrial*
	$(BIN)/lint-imports --no-logo

format: .venv/installed
	$(BIN)/ruff check --fix .
	$(BIN)/ruff format .

bench: .venv/installed
	$(BIN)/python -m benchmarks

docs: .venv/installed
	$(BIN)/python -m tests.docs.reference
	$(BIN)/python -m fairtrial_project.schemas schemas

# Generated code is committed, so that installing from a git URL needs no compiler.
stubs: .venv/installed
	$(BIN)/python protos/generate.py $(STUBS)

lock:
	$(LOCK) pyproject.toml --all-extras --group dev -o requirements/dev.txt
	$(LOCK) pyproject.toml --all-extras -c requirements/dev.txt -o requirements/image.txt
	echo hatchling | $(LOCK) - -c requirements/dev.txt -o requirements/build.txt
