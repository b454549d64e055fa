# Each target makes its own environment, and all but `platforms` need only Python 3.11 or later.
PYTHON ?= python3
BIN := .venv/bin
MARKS ?= not slow

.PHONY: demo test fuzz lint manual platforms benchmark

demo: .venv/installed
	$(BIN)/elman train english -o english.safetensors
	@echo; echo 'Neither is in the lexicon. "plick" could be an English word, and "pnick" could not:'
	@printf 'P L IH K\nP N IH K\n' | $(BIN)/elman score english.safetensors -
	@echo; echo 'Words that English does not have yet:'
	@$(BIN)/elman sample english.safetensors -n 10 --new --seed 0

test: .venv/installed
	$(BIN)/pip install --quiet --editable '.[test]'
	$(BIN)/pytest --numprocesses auto --maxprocesses 4 --dist worksteal -m "$(MARKS)"

fuzz: .venv/installed
	$(BIN)/pip install --quiet --editable '.[test]'
	cd tests && ../$(BIN)/python -m fuzz $(ARGS)

lint: .venv/installed
	$(BIN)/pip install --quiet --editable '.[lint]' torch==2.13.0
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/mypy tests/typing/usage.py
	$(BIN)/lint-imports

# Builds the manual in build/manual, and fails on a broken link. To read it: .venv/bin/mkdocs serve
manual: .venv/installed
	$(BIN)/pip install --quiet --editable '.[manual]'
	NO_MKDOCS_2_WARNING=1 $(BIN)/mkdocs build

# Both platforms, or one: make platforms ARGS=aarch64, or ARGS=windows.
platforms:
	PYTHON=$(PYTHON) scripts/platforms.sh $(ARGS)

benchmark: .venv/installed
	$(BIN)/pip install --quiet --requirement benchmarks/requirements.txt
	$(BIN)/python benchmarks/speed.py
	$(BIN)/python benchmarks/own_loss.py
	$(BIN)/python benchmarks/around.py
	$(BIN)/python benchmarks/one_step.py

.venv/installed: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --editable .
	touch $@
