PYTHON ?= python3
BIN := .venv/bin
# pip compiles nothing, since most of what it installs is never imported. So Python must keep what it compiles later.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo test lint

demo: .venv/installed
	$(BIN)/polycaption app $(ARGS)

# Two processes with a thread each, since most tests cannot keep two threads busy.
# xdist would start the files with the fewest tests last, and those are the slowest.
test: .venv/installed .venv/browser
	OMP_NUM_THREADS=1 $(BIN)/pytest -n 2 --dist loadfile --no-loadscope-reorder $(ARGS)

# Mypy cannot follow the editable install's mapping of folders to packages, so it gets a folder of links.
lint: .venv/installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	mkdir -p .venv/typing/polycaption
	ln -sfn ../../../checkpoints ../../../cli ../../../core ../../../viz .venv/typing/polycaption/
	MYPYPATH=.venv/typing $(BIN)/mypy -p polycaption -m app -p scripts -p benchmarks

.venv/installed: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --no-compile -e ".[dev]"
	touch $@

# The browser test uses a Chromium or Chrome on PATH, else Debian's (as root), else Playwright's own.
.venv/browser: .venv/installed
	command -v chromium || command -v chromium-browser || command -v google-chrome \
		|| { [ "$$(id -u)" = 0 ] && apt-get update && apt-get install -y chromium; } \
		|| $(BIN)/playwright install chromium
	touch $@
