# Options for `study run` go in ARGS, for example: make all ARGS="--reps 500 --seed 7"
CATALOG := study/montestudy/catalog
FILES   := $(filter-out $(CATALOG)/_%,$(wildcard $(CATALOG)/*.py))
FOLDERS := $(patsubst %/design.py,%,$(wildcard $(CATALOG)/*/design.py))
STUDIES := $(sort $(subst _,-,$(basename $(notdir $(FILES) $(FOLDERS)))))
BIN     := .venv/bin
STUDY   := $(BIN)/study
READY   := .venv/.ready
# The semicolon makes GNU make before 4.3 start a shell, which `command` needs.
CONDA   := $(firstword $(foreach tool,micromamba mamba conda,$(shell command -v $(tool);)))
PYTHON  ?= python3
QUICK   := not (slow or book or r or slurm)
# Long tests of our own logic, which call no library that the other tests do not
OUR_LOGIC := analysis/test_calibration analysis/test_controls course/test_keys engine/test_design \
	engine/test_duplicates engine/test_families engine/test_precision engine/test_reuse \
	engine/test_scheduler engine/test_skip

.PHONY: all run html pdf course check confirm test test-slow test-book test-r test-oldest test-slurm test-windows lint docs bench env clean help $(STUDIES)
.NOTPARALLEL:

all: $(if $(ARGS),run,output/.made)  ## run every study, then render the book as HTML and PDF
	$(if $(ARGS),$(STUDY) report,@echo "The book is output/book/index.html and output/book.pdf.")

# This stamp only spares starting Python when no file has been touched. `study` decides what to redo.
MADE := output/book/index.html output/book.pdf \
	$(foreach file,manifest.json replicates.parquet summary.parquet,$(STUDIES:%=data/%/$(file)))
output/.made: $(READY) $(MADE) $(wildcard data/*/*.parquet data/*/store .venv/lib/*/site-packages) \
		$(shell find study analysis reports -name __pycache__ -prune -o -print)
	$(STUDY) run
	$(STUDY) report
	touch $@
$(MADE): ;

run: $(READY)  ## run every study, computing only what is missing
	$(STUDY) run $(ARGS)

html pdf: run  ## render the book in one format
	$(STUDY) report --format $@

course: all  ## write the course kit; options go in COURSE, such as COURSE="--students class.txt"
	$(STUDY) course $(COURSE)

$(STUDIES): $(READY)
	$(STUDY) run $@ $(ARGS)
	$(STUDY) report $@
	@if [ -f output/book/index.html ] && [ -f output/book.pdf ]; then $(STUDY) report; \
	elif [ -f output/book/index.html ]; then $(STUDY) report --format html; \
	elif [ -f output/book.pdf ]; then $(STUDY) report --format pdf; fi

check: run  ## print the verdict on every claim
	$(STUDY) check

confirm: $(READY)  ## judge every claim again on three other seeds (6 to 20 minutes)
	for seed in 2 3 4; do \
	  $(STUDY) run --seed $$seed --out output/_confirm && $(STUDY) check --strict --out output/_confirm || exit 1; \
	done

.PHONY: published
published: $(READY)  ## rerun ten published simulations, and report their figures beside ours
	$(BIN)/python examples/published/report.py $(ARGS)

test: $(READY)  ## run the tests
	$(BIN)/pytest -q -n auto --maxprocesses 4 -m "$(QUICK)"

test-slow: $(READY)  ## run the tests that need Quarto, LaTeX, a browser or many studies
	$(BIN)/pytest -q -n auto --maxprocesses 4 -m slow

test-book: course  ## test the book and the course: their pages, programs, exercises and labs
	$(BIN)/pytest -q -n auto --maxprocesses 4 -m book

test-r: .venv-r/.ready  ## test methods in R, in an environment of their own (needs conda)
	NUMBA_CACHE_DIR=.venv-r/compiled .venv-r/bin/pytest -q -m r tests/engine/test_r.py

test-oldest: .venv-oldest/.ready  ## run most tests on the oldest Python and libraries that we accept (needs conda)
	.venv-oldest/bin/pytest -q -n auto --maxprocesses 4 -m "$(QUICK)" $(OUR_LOGIC:%=--ignore tests/%.py)

test-slurm: $(READY)  ## test job arrays and Dask on a SLURM of one node (needs root, slurm-wlm and munge)
	MONTESTUDY_NO_SKIPS=1 $(BIN)/pytest -q -m slurm

test-windows: .venv-windows/.ready  ## run the tests in tests/windows.txt on Windows' Python (needs conda and Wine)
	.ci/wine python -m pytest -q -n 2 -p no:cacheprovider -m "$(QUICK)" @tests/windows.txt

docs: $(READY)  ## write the API and command reference again, from the docstrings
	$(BIN)/python docs/make_reference.py

lint: $(READY)  ## run ruff and mypy
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

bench: $(READY)  ## measure speed and memory against peers (about an hour, on an idle machine)
	$(BIN)/python benchmarks/solving.py
	$(BIN)/python benchmarks/searching.py
	$(BIN)/python benchmarks/planning.py
	$(BIN)/python benchmarks/regression.py
	$(BIN)/python benchmarks/speed.py

env: $(READY)  ## build the environment in .venv/

$(READY): environment.yml pyproject.toml
	rm -rf .venv
ifneq ($(CONDA),)
	"$(CONDA)" env create --yes --quiet --prefix "$(CURDIR)/.venv" --file environment.yml
	$(BIN)/python -m pip install --quiet --no-deps --no-build-isolation --editable .
else
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --editable ".[dask,dev]"
	command -v quarto || $(BIN)/python -m pip install --quiet --editable ".[quarto]" \
	  || echo "Quarto could not be installed. Studies will run, but reports need it on PATH."
endif
	touch $@

.venv-r/.ready: pyproject.toml
	rm -rf .venv-r
	"$(CONDA)" create --yes --quiet --prefix "$(CURDIR)/.venv-r" --override-channels -c conda-forge \
	  python=3.13 pip r-base r-bit64 r-data.table r-mass r-matrix r-mgcv
	.venv-r/bin/python -m pip install --quiet --editable . polars pytest selenium
	touch $@

.venv-oldest/.ready: pyproject.toml
	rm -rf .venv-oldest
	"$(CONDA)" create --yes --quiet --prefix "$(CURDIR)/.venv-oldest" --override-channels -c conda-forge \
	  python=3.11 pip
	.venv-oldest/bin/python .ci/oldest.py > .venv-oldest/oldest.txt
	.venv-oldest/bin/python -m pip install --quiet --constraint .venv-oldest/oldest.txt --editable ".[dask,dev]"
	touch $@

.venv-windows/.ready: pyproject.toml .ci/windows-env | $(READY)
	.ci/windows-env "$(CONDA)"
	touch $@

clean:  ## remove rendered output and caches, and keep results and the teacher's keys
	rm -rf $(filter-out output/course,$(wildcard output/* output/.made)) output/course/students
	rm -rf .pytest_cache .mypy_cache .ruff_cache .hypothesis
	find study analysis tests -name __pycache__ -prune -exec rm -rf {} +

help:  ## show this list
	@awk -F ':.*## ' '/^[a-z -]+:.*## / {printf "  make %-12s %s\n", $$1, $$2}' Makefile
	@echo "  make NAME         rerun one study and its report: $(STUDIES)"
