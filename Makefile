PYTHON ?= python3
PORT ?= 5006
BIN := .venv/bin
INSTALL := $(BIN)/python -m pip install --quiet --only-binary :all: --constraint constraints.txt
# Two processes with one thread each finish sooner than one process with two.
PYTEST := OMP_NUM_THREADS=1 $(BIN)/pytest --numprocesses 2 --dist loadgroup

.PHONY: run test test-slow lint docs

run: .venv/installed
	$(BIN)/panel serve dashboard --address 127.0.0.1 --port $(PORT) \
		--allow-websocket-origin localhost:$(PORT) --allow-websocket-origin 127.0.0.1:$(PORT)

test: lint
	$(PYTEST) -m "not slow"

test-slow: .venv/installed-test
	$(PYTEST) -m slow

lint: .venv/installed-test
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/lint-imports --no-cache --no-logo
	$(BIN)/mypy

docs: .venv/installed-docs
	$(BIN)/mkdocs build
	@echo "Open site/index.html in a browser."

$(BIN)/python:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "jetlens needs Python 3.11 or later. Try: make PYTHON=python3.11")'
	$(PYTHON) -m venv .venv

.venv/installed: pyproject.toml constraints.txt | $(BIN)/python
	@echo "Installing jetlens into .venv. The first time takes a few minutes."
	$(INSTALL) --editable .
	touch $@

.venv/installed-test: pyproject.toml constraints.txt | $(BIN)/python
	@echo "Installing jetlens and its test tools into .venv. The first time takes a few minutes."
	$(INSTALL) --editable ".[test]"
	touch $@ .venv/installed .venv/installed-docs

.venv/installed-docs: pyproject.toml constraints.txt | $(BIN)/python
	@echo "Installing jetlens and its documentation tools into .venv."
	$(INSTALL) --editable ".[docs]"
	touch $@ .venv/installed
