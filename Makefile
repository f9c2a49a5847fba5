# Each target sets up .venv itself. Needs git, make and any Python 3; uv is fetched if it is missing.
BIN := .venv/bin
# Producers and evaluators start `python3`, which may be too old outside .venv.
ACTIVATED := PATH="$(CURDIR)/$(BIN):$$PATH"
UV := $(or $(shell uv --version >/dev/null 2>&1 && command -v uv),.tools/bin/uv)
# With pip, so that `pip install` in the activated .venv does not reach another Python's.
VENV := $(UV) venv --quiet --allow-existing --seed "$(CURDIR)/.venv" --python
NO_PYTHON := Python 3.12 or later was not found, and uv could not download it. Put one on PATH \
	(pyenv install 3.12, or conda create python=3.12, or your system's package), then run make again.
NO_UV := uv could not be fetched. Check the network, and that python3 has pip or venv \
	(apt install python3-venv), or install uv yourself (https://docs.astral.sh/uv/). Then run make again.

.PHONY: demo test quick check bench install constraints

demo: install
	$(ACTIVATED) crucible demo

test: install .tools/inspect/installed
	$(ACTIVATED) pytest -n 3 --dist worksteal $(PYTEST_FLAGS)

# The rule, the records and what earlier releases stored. A new test in these folders joins by itself.
quick: install
	$(ACTIVATED) pytest -n 2 --dist worksteal tests/contracts tests/attestation tests/stored $(PYTEST_FLAGS)

check: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: install
	$(ACTIVATED) python -m benchmarks

install: .venv/installed

# The second try is from /, where pyenv offers its global version.
.venv/installed: pyproject.toml constraints.txt | $(UV)
	@echo "Setting up .venv with every extra. The first time, this downloads for a minute or two."
	@$(VENV) 3.12 || $(VENV) '>=3.12' --directory / || { echo "$(NO_PYTHON)" >&2; exit 1; }
	$(UV) pip install --quiet --python $(BIN)/python --compile-bytecode --constraints constraints.txt \
		--editable . --requirements pyproject.toml --all-extras --group dev
	$(BIN)/python -m compileall -q actor artifacts assays attestation contracts crucible jev_eval
	touch $@

# Inspect's pins clash with Harbor's, so the tests run it from an environment of its own.
.tools/inspect/installed: | .venv/installed
	$(UV) venv --quiet --allow-existing --python $(BIN)/python .tools/inspect
	$(UV) pip install --quiet --python .tools/inspect/bin/python --compile-bytecode inspect-ai==0.3.299
	touch $@

# From /, so that pyenv does not insist on the version in .python-version.
.tools/bin/uv:
	@echo "Fetching uv into .tools"
	@cd / && { python3 -m pip install --quiet --upgrade --no-user --target "$(CURDIR)/.tools" uv \
		|| { python3 -m venv "$(CURDIR)/.tools" && "$(CURDIR)/.tools/bin/python" -m pip install --quiet uv; } \
		|| { echo "$(NO_UV)" >&2; exit 1; }; }

# Pin what a change to pyproject.toml adds. Versions that are pinned already stay.
constraints: | $(UV)
	$(UV) pip compile --quiet --universal --no-header --no-annotate --all-extras --group dev \
		pyproject.toml --output-file constraints.txt
