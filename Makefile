# Each target installs what it needs into .venv, at the versions in constraints.txt.
PYTHON ?= python3
BIN := .venv/bin
INPUTS := pyproject.toml constraints.txt
INSTALL := $(BIN)/python -m pip install --quiet --constraint constraints.txt --editable

.PHONY: demo serve test test-all lint install constraints

demo: .venv/.demo
	@echo "Human FOS (GenBank K00650) has introns at 1030-1782, 2035-2465 and 2574-2687."
	$(BIN)/hexad score splice-sites examples/fos.fa --format txt

serve: .venv/.serve
	$(BIN)/hexad serve $(ARGS)

# Two workers of one thread each: much of a test is start-up, which more threads cannot share.
# For the same reason, the processes that tests start may keep their bytecode.
PYTEST := PYTHONDONTWRITEBYTECODE= OMP_NUM_THREADS=1 OMP_WAIT_POLICY=passive OPENBLAS_NUM_THREADS=1 $(BIN)/pytest -n 2 --dist loadfile

test: install
	$(PYTEST) -m "not slow" $(ARGS)

test-all: install
	$(PYTEST) $(ARGS)

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

install: .venv/.all

constraints: $(BIN)/python
	$(BIN)/python -m pip install --quiet uv
	echo torch==2.13.0 | $(BIN)/uv pip compile --quiet pyproject.toml --constraint - --all-extras \
		--universal --python-version 3.11 --no-annotate --no-header --output-file constraints.txt

$(BIN)/python:
	@$(PYTHON) -c 'import sys; sys.version_info >= (3, 11) or sys.exit("Hexad needs Python 3.11 or later: make PYTHON=python3.11")'
	$(PYTHON) -m venv .venv

.venv/.demo: $(INPUTS) | $(BIN)/python
	$(INSTALL) ".[splice]"
	@touch $@

.venv/.serve: $(INPUTS) | $(BIN)/python
	$(INSTALL) ".[splice,hic,eeg,summarize,generation,text-defense,llm,serve,tables]"
	@touch $@

.venv/.all: $(INPUTS) | $(BIN)/python
	$(INSTALL) ".[all,dev]"
	@touch $@ .venv/.demo .venv/.serve
