PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/pip install --constraint constraints.txt
OLDEST ?= .venv-oldest
OLDEST_TESTS ?= -n 2 --dist loadfile

.PHONY: demo lint check test test-oldest lock

demo: .venv/demo-installed
	$(BIN)/detbench run demo

lint: .venv/test-installed node_modules/.package-lock.json
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-logo
	node_modules/.bin/biome ci --error-on-warnings
	node_modules/.bin/tsc

check: lint
	$(BIN)/pytest -n 2 --dist loadfile -m "not slow"

test: .venv/test-installed
# A third worker uses the time in which others wait for Slurm, a lock or a stall.
	$(BIN)/pytest -n 3 --dist loadfile --no-loadscope-reorder

# The tests again, in a second environment that has every dependency at exactly its lower bound.
# Two are left out: that environment is not the lock's, and the oldest ONNX Runtime imports torch to quantise.
test-oldest: $(OLDEST)/bin/python | $(BIN)/uv
	sed -n '/^dependencies = /,/^test = /p' pyproject.toml | grep -oE '[a-z0-9-]+>=[0-9.]+' | sed 's/>=/==/' > $(OLDEST)/bounds.txt
	$(BIN)/uv pip install --python $< --constraint $(OLDEST)/bounds.txt --editable ".[test]"
	$(BIN)/uv pip install --python $< --constraint $(OLDEST)/bounds.txt --reinstall --no-deps opencv-python-headless
	$< -m pytest -k "not test_the_lock_has_all and not test_steps_load_no_torch" $(OLDEST_TESTS)

# Keeps every locked version that still fits. To move some: make lock UPGRADE="-P numpy", or UPGRADE=-U for all.
# ml-dtypes is held back, as 0.7.0 takes 0.7 s to import, in every job that reads an ONNX graph.
lock: | $(BIN)/uv
	$(BIN)/uv pip compile pyproject.toml --all-extras --group lock --universal --python-version 3.11 \
		--fork-strategy fewest --no-emit-package pip --custom-compile-command "make lock" --quiet --output-file constraints.txt $(UPGRADE)
	sed -i '/^$$/,$$d' constraints.txt
	$(MAKE) .venv/demo-installed
	$(BIN)/python tests/generated.py

node_modules/.package-lock.json: package-lock.json
	npm ci --no-audit --no-fund

$(BIN)/python:
	$(PYTHON) -m venv .venv

$(OLDEST)/bin/python:
	$(PYTHON) -m venv $(OLDEST)

$(BIN)/uv: | $(BIN)/python
	$(INSTALL) uv

.venv/demo-installed: pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) --editable ".[torch]"
	touch $@

.venv/test-installed: pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) --editable ".[test,lint]"
# Two extras bring opencv-python, which overwrites the headless build and needs libGL.
	$(INSTALL) --force-reinstall --no-deps opencv-python-headless
	touch $@ .venv/demo-installed
