# Each target makes its own environment, and all but `platforms` need only Python 3.11 or later.
PYTHON ?= python3
BIN := .venv/bin
MARKS ?= not slow

.PHONY: demo test fuzz lint platforms benchmark

demo: .venv/installed
	$(BIN)/elman train english -o english.safetensors
	@echo; echo '"blick" could be an English word, and "bnick" could not:'
	@printf 'B L IH K\nB N IH K\n' | $(BIN)/elman score english.safetensors -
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
