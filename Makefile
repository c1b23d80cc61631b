PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/uv pip install --quiet --compile-bytecode --python $(BIN)/python --constraint constraints.txt \
	--build-constraint constraints.txt --editable '.[dev]'
ON_LOWEST := $(addprefix tests/,api/test_hosted_agents.py api/test_sockets.py rules/test_deciding.py) \
	$(addprefix tests/team/test_,admins_pages.py automation.py logins.py)

.PHONY: install demo chat test test-slow test-lowest lint interop bench chaos constraints

# The version comes from the commit, so this installs again even if no dependency has changed.
install: .venv/installed
	$(INSTALL)

.venv/installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --constraint constraints.txt uv
	$(INSTALL)
	touch $@

demo: .venv/installed
	$(BIN)/approval-console demo $(if $(PORT),--port $(PORT))

chat: .venv/installed
	cd examples/copilotkit && npm install && PATH="$(abspath $(BIN)):$$PATH" ./with-demo

test: .venv/installed
	$(BIN)/pytest --numprocesses 3 --dist loadfile $(ARGS)

test-slow: .venv/installed
	$(BIN)/pytest --numprocesses 3 --dist loadfile -m slow $(ARGS)

# The console runs from a wheel, on the oldest version of each dependency that pyproject.toml allows.
test-lowest: .venv/installed
	$(BIN)/uv venv --quiet --clear --python $(BIN)/python .venv/lowest
	$(BIN)/uv pip install --quiet --compile-bytecode --python .venv/lowest/bin/python --resolution lowest-direct \
		--requirement pyproject.toml
	$(BIN)/uv pip install --quiet --python .venv/lowest/bin/python --no-deps --reinstall .
	TEST_COMMAND=$(abspath .venv/lowest/bin/approval-console) $(BIN)/pytest --numprocesses 3 --dist loadfile \
		-m "not interop" $(or $(ARGS),$(ON_LOWEST))

interop: .venv/installed
	$(BIN)/pytest -m interop $(ARGS)

bench: .venv/installed
	$(BIN)/python -m benchmarks $(ARGS)

chaos: .venv/installed
	WALKS=1000 $(BIN)/pytest --numprocesses 2 tests/promises/test_walks.py
	$(BIN)/python -m tests.chaos $(ARGS)

lint: .venv/installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	CONSOLE_DATA_DIR=.venv/lint-data $(BIN)/mypy
	$(BIN)/lint-imports --no-cache

constraints:
	$(BIN)/uv pip compile --quiet pyproject.toml --extra dev --universal --python-version 3.11 \
		--no-header --no-annotate --output-file constraints.txt
