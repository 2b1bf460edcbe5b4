PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
READY := $(VENV)/.ready
PINS ?= constraints.txt
# One line for each package that pip fetches. Its errors go to stderr, past this.
PROGRESS := awk '/^Collecting/ { print "  fetching", $$2; fflush() } /^Installing collected/ { print "  installing"; fflush() }'
NEWEST := 3.15
ACROSS := tests/demo tests/mcp/test_turns.py tests/engine/test_restarts.py tests/tui/cockpit/test_sessions.py
ACROSS += tests/sandbox/test_files.py tests/store/test_formats.py tests/web/test_pages.py
PYTEST := $(BIN)/pytest -q

# Every test starts real processes, and each would compile the sources again.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: run test test-root test-newest lint format test-agents test-ssh test-browser test-packaging test-lowest soak bench bench-agents screenshots clean

run: $(READY)
	@$(BIN)/cockpit --demo-if-no-agent

test: $(READY)
	$(PYTEST) -n 4 --dist loadfile --warm $(TESTS)

# Those that `make test` skips for an ordinary user: they mount disks, or become another user.
test-root: $(READY)
	$(PYTEST) -m root

# A path through each part, on the newest Python.
test-newest: .tools/python-$(NEWEST)
	$(MAKE) test PYTHON=$</bin/python VENV=.venv-$(NEWEST) TESTS='$(ACROSS)'

.tools/python-%:
	micromamba create --quiet --yes --prefix "$(CURDIR)/$@" -c conda-forge python=$*

lint: $(READY)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

format: $(READY)
	$(BIN)/ruff check --fix-only .
	$(BIN)/ruff format .

test-agents: $(READY)
	tests/real/run -n 2 tests/real -k '$(ONLY)'

test-ssh: $(READY)
	$(PYTEST) -n 2 tests/ssh --ignore tests/ssh/hosts
	tests/real/run tests/ssh/hosts

test-browser: $(READY)
	$(PYTEST) -n 2 tests/browser

test-packaging: $(READY)
	$(PYTEST) tests/packaging

# Each run-time dependency at the oldest version that pyproject.toml allows.
test-lowest:
	$(MAKE) test VENV=.venv-lowest PINS=.venv-lowest.txt

.venv-lowest.txt: pyproject.toml
	sed -n '/^dependencies/,/^dev/p' $< | grep -o '[[:alnum:]-]*>=[0-9.]*' | sed 's/>=/==/' >$@

soak: $(READY)
	$(PYTEST) -s --timeout 0 tests/soak

bench: $(READY)
	$(BIN)/python -m benchmarks $(ONLY)

bench-agents: $(READY)
	tests/real/install >/dev/null
	tests/real/offline python -m benchmarks.real_agents

screenshots: $(READY)
	$(BIN)/python -m tests.tui.screenshots
	$(BIN)/python -m tests.browser.screenshots

clean:
	rm -rf .venv .venv-* .tools dist

$(READY): pyproject.toml $(PINS)
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Python 3.11 or later is needed: make PYTHON=python3.12")'
	@echo "Setting up $(VENV) (once, about a minute)"
	@test -x $(BIN)/pip || $(PYTHON) -c 'import ensurepip, venv' 2>/dev/null || { \
		echo "$(PYTHON) cannot make a virtual environment. On Debian or Ubuntu: sudo apt install" \
			"$$($(PYTHON) -c 'import sys; print("python%d.%d-venv" % sys.version_info[:2])')" >&2; exit 1; }
	@test -x $(BIN)/pip || $(PYTHON) -m venv $(VENV)
	@rm -f $@
	@($(BIN)/python -m pip install --disable-pip-version-check -c $(PINS) -e '.[dev]' && touch $@) | $(PROGRESS)
	@test -e $@
