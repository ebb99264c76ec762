PYTHON ?= python3
VENV ?= .venv
PORT ?= 8080
PEERS ?= $(VENV)/peers
EVALREG_HOME ?= $(CURDIR)/.evalreg
export EVALREG_HOME

BIN := $(VENV)/bin
INSTALL := $(BIN)/python -m pip install --quiet --disable-pip-version-check
CHECK_PYTHON = $(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11))' 2>/dev/null || { \
	echo "evalreg needs Python 3.11 or newer. $(PYTHON) --version says: $$($(PYTHON) --version 2>&1)"; \
	echo "Name another Python, such as: make $(MAKECMDGOALS) PYTHON=python3.13"; exit 1; } >&2

.PHONY: help run check test lint format docs smoke bench bench-scale drill constraints

help:
	@echo "make run           serve the example on port $(PORT)"
	@echo "make check         lint, and run the tests that are not marked slow"
	@echo "make test          run every test; ARGS go to pytest"
	@echo "make lint          check style, types, imports and migrations"
	@echo "make format        fix what ruff can"
	@echo "make docs          rewrite the generated reference and the output in the guides"
	@echo "make smoke MODEL=  try a running server on a real model; ARGS go to scripts/smoke.py"
	@echo "make drill         inject 124 faults into running work"
	@echo "make bench         time evalreg beside promptfoo and Inspect; needs Node 22; try ARGS=--help"
	@echo "make bench-scale   measure 100,000 cases and a million runs; try ARGS=--help"
	@echo "make constraints   pin the newest versions in constraints.txt"

run: $(VENV)/.runtime
	$(BIN)/evalreg serve --example --port $(PORT) $(ARGS)

# Lint runs beside the tests. The system tests are all slow, so they are not even imported.
check: $(VENV)/.dev
	@$(MAKE) --no-print-directory --jobs 2 --keep-going lint test \
		ARGS="-q -n 2 -m 'not slow' --ignore tests/system"

# Four workers suit two cores too, since system tests mostly wait. Without bytecode, each worker
# would compile every test again.
test: $(VENV)/.dev
	PYTHONDONTWRITEBYTECODE= $(BIN)/pytest -n 4 --dist loadfile --no-loadscope-reorder $(ARGS)

lint: $(VENV)/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	EVALREG_DATABASE_URL=sqlite:///$(VENV)/lint.sqlite3 $(BIN)/python manage.py makemigrations --check --dry-run

format: $(VENV)/.dev
	$(BIN)/ruff check --fix-only .
	$(BIN)/ruff format .

docs: $(VENV)/.dev
	$(BIN)/python scripts/reference.py
	REWRITE_GUIDES=1 $(BIN)/pytest --quiet tests/test_guides.py

smoke: $(VENV)/.runtime
	$(if $(MODEL),,$(error Name a model in the server's Ollama: make smoke MODEL=qwen3:4b))
	$(BIN)/python scripts/smoke.py --url http://127.0.0.1:$(PORT) --model '$(MODEL)' $(ARGS)

drill: $(VENV)/.runtime
	$(BIN)/python -m benchmarks.drill $(ARGS)

# `make bench PEERS=` leaves the peers out, and needs no Node.
bench: $(VENV)/.runtime $(if $(PEERS),$(PEERS)/.installed)
	$(BIN)/python -m benchmarks.speed $(if $(PEERS),--peers $(PEERS)) $(ARGS)

bench-scale: $(VENV)/.runtime
	$(BIN)/python -m benchmarks.scale $(ARGS)

$(PEERS)/.installed:
	npm install --prefix $(PEERS) --engine-strict --ignore-scripts --no-audit --no-fund \
		--no-update-notifier promptfoo@0.126
	$(PYTHON) -m venv $(PEERS)/inspect
	$(PEERS)/inspect/bin/pip install --quiet --disable-pip-version-check inspect-ai==0.3.298 openai
	@touch $@

# A new environment, so that nothing installed by hand gets pinned.
constraints:
	@$(CHECK_PYTHON)
	set -e; fresh=$$(mktemp -d); trap 'rm -rf "$$fresh"' EXIT; \
	$(PYTHON) -m venv "$$fresh"; \
	"$$fresh/bin/pip" install --quiet --disable-pip-version-check --editable '.[dev]'; \
	"$$fresh/bin/pip" list --disable-pip-version-check --format freeze \
		--exclude pip --exclude llm-evaluation-registry > "$$fresh/pins"; \
	{ echo '# Written by `make constraints`.'; cat "$$fresh/pins"; } > constraints.txt

# Stamps rather than the tools themselves, so that an interrupted set-up is taken up again.
$(VENV)/.created:
	@$(CHECK_PYTHON)
	$(PYTHON) -m venv $(VENV)
	@touch $@

$(VENV)/.runtime: $(VENV)/.created pyproject.toml constraints.txt
	$(INSTALL) --constraint constraints.txt --editable .
	@touch $@

$(VENV)/.dev: $(VENV)/.created pyproject.toml constraints.txt
	$(INSTALL) --constraint constraints.txt --editable '.[dev]'
	@touch $@ $(VENV)/.runtime
