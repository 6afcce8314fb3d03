# An active conda environment made from environment.yml is used as it is; otherwise .venv is set up.
PYTHON ?= python3
ENV := $(if $(and $(CONDA_PREFIX),$(wildcard $(CONDA_PREFIX)/bin/vidlab)),$(CONDA_PREFIX),.venv)
BIN := $(abspath $(ENV))/bin
READY := $(ENV)/.vidlab-ready
export PATH := $(BIN):$(PATH)

# LOCK= installs the newest releases instead.
LOCK ?= requirements.lock

# Served from the top, where the notebooks' links to the manual lead.
LAB := --ServerApp.root_dir=. --LabApp.app_settings_dir=tools/lab-settings --LabApp.default_url=/lab/tree/notebooks

.PHONY: setup demo lab check test notebooks bench lock

setup: $(READY)

$(READY): pyproject.toml $(LOCK)
	test -x "$(BIN)/python" || $(PYTHON) -m venv $(ENV)
	"$(BIN)/python" -m pip install --quiet $(LOCK:%=--constraint %) --editable ".[notebooks,export,ray,dev]"
	touch "$@"

demo: setup
	"$(BIN)/vidlab" classify helpers/vidlab/assets/parkour.mp4
	"$(BIN)/vidlab" evaluate builtin --model vjepa2

lab: setup
	"$(BIN)/jupyter" lab $(LAB)

check: setup
	"$(BIN)/ruff" check .
	"$(BIN)/ruff" format --check --quiet .
	"$(BIN)/lint-imports" --no-cache
	"$(BIN)/mypy"
	OMP_NUM_THREADS=1 "$(BIN)/pytest" -q -n auto --maxprocesses 4 -m "not (weights or browser or cluster)"

# The notebooks run with fewer clips, and within 12 GB on any GPU.
test: check
	"$(BIN)/pytest" -q -m "weights or browser or cluster"
	VIDLAB_QUICK=1 VIDLAB_GPU_GB=12 "$(BIN)/pytest" -q --nbmake --nbmake-timeout=1800 --durations=0 notebooks/*.ipynb

# ONLY="03 07" rewrites just those.
notebooks: setup
	"$(BIN)/python" tools/build_notebooks.py $(ONLY)

# ONLY="classify" runs just that benchmark.
# The baselines are not dependencies. PySceneDetect's own would replace the headless OpenCV.
bench: setup
	"$(BIN)/python" -m pip install --quiet $(LOCK:%=--constraint %) --no-deps "openvino>=2026.5" "scenedetect>=0.7" click
	"$(BIN)/python" benchmarks/run.py $(ONLY)

# Renews the lock for every supported Python and system. HOLD="torch==2.14.1" keeps a package back.
lock:
	$(PYTHON) -m venv build/lock
	build/lock/bin/python -m pip install --quiet --upgrade uv
	build/lock/bin/uv pip compile pyproject.toml --quiet --system-certs --all-extras --universal --python-version 3.11 \
		--upgrade $(HOLD:%=--upgrade-package %) --no-annotate --custom-compile-command "make lock" --output-file requirements.lock
