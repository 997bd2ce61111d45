PYTHON ?= python3
WORKERS ?= 3
BIN := .venv/bin
INSTALLED := .venv/.installed
LOCK_TOOLS := .venv/lock-tools
UV ?= $(LOCK_TOOLS)/bin/uv
# Tests start hundreds of processes, which would each compile any module that has been edited.
# tests/plugins/workers.py forms the groups and puts them in order.
PYTEST := PYTHONDONTWRITEBYTECODE= $(BIN)/pytest --dist loadgroup --no-loadscope-reorder

.PHONY: demo quick test simulate drill drill-cluster drill-purchases bench bench-idle bench-purchase prove lint install lock

demo: install
	$(BIN)/paylatch demo

quick: install
	$(PYTEST) --numprocesses 2 --quick

test: install
	$(PYTEST) --numprocesses $(WORKERS)

simulate: install
	$(BIN)/paylatch simulate --payments 100000

drill: install
	$(BIN)/paylatch drill

bench: install
	$(BIN)/python -m benchmarks.throughput

drill-cluster: install
	$(BIN)/paylatch drill --cluster

drill-purchases: install
	$(BIN)/paylatch drill --purchases

bench-idle: install
	$(BIN)/python -m benchmarks.idle

bench-purchase: install
	$(BIN)/python -m benchmarks.purchase

prove: simulate drill drill-cluster drill-purchases
	$(BIN)/python -m benchmarks.million

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy --strict
	$(BIN)/lint-imports

install: $(INSTALLED)

# Keeps the versions already pinned. To move them: make lock LOCK_FLAGS=--upgrade
lock: | $(UV)
	$(UV) pip compile pyproject.toml --all-extras --group dev --universal --python-version 3.11 \
		--system-certs --quiet --custom-compile-command "make lock" \
		--output-file requirements.lock $(LOCK_FLAGS)

$(INSTALLED): requirements.lock pyproject.toml | $(BIN)/pip
	@echo "Installing Paylatch and its pinned dependencies in .venv ..."
	$(BIN)/pip install --quiet --disable-pip-version-check --requirement requirements.lock --editable .
	@# Each role is a process, and must start quickly also where Python may not write bytecode.
	@$(BIN)/python -m compileall -q schemas sdk streams infra services
	@touch $@

$(LOCK_TOOLS)/bin/uv: | $(BIN)/pip
	$(BIN)/pip install --quiet --disable-pip-version-check --target $(LOCK_TOOLS) 'uv>=0.11'

$(BIN)/pip:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and \
		"Paylatch needs Python 3.11 or newer. Name one: make PYTHON=python3.11 ...")'
	$(PYTHON) -m venv .venv
