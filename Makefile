PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
VERSION := $(shell sed -n 's/^__version__ = "\([^"]*\)".*/\1/p' exporter/loadvane/__init__.py)

.PHONY: run forecaster report rightsize demo test test-cluster test-slurm lint dashboards chart docs picture benchmarks training lock dist version

# Flags go in ARGS, as in: make run ARGS="--interval 5s"
run: $(VENV)/.run
	exec $(BIN)/loadvane node $(ARGS)

forecaster: $(VENV)/.run
	exec $(BIN)/loadvane forecaster $(ARGS)

report: $(VENV)/.run
	@$(BIN)/loadvane jobs report $(ARGS)

rightsize: $(VENV)/.run
	@$(BIN)/loadvane rightsize $(ARGS)

demo: $(VENV)/.run
	exec $(BIN)/loadvane demo $(ARGS)

test: $(VENV)/.dev
	$(BIN)/pytest -q -n auto --maxprocesses 8 --dist loadgroup $(ARGS)

# Installs the chart on a real cluster: make test-cluster CLUSTER=kubeconfig IMAGE=name:tag [CONTEXT=name] [MODES=jobs]
test-cluster: $(VENV)/.dev
	$(BIN)/python -m tests.deploy.cluster --kubeconfig "$(CLUSTER)" --context "$(CONTEXT)" --image "$(IMAGE)" $(MODES)

# Starts a real Slurm of its own. Needs root, and the packages that the script names.
test-slurm: $(VENV)/.dev
	tests/slurm/with_slurm.sh $(BIN)/pytest -q tests/slurm/real_slurm.py
	tests/slurm/with_slurm.sh $(BIN)/pytest -q -rP tests/slurm/real_advice.py
	tests/slurm/with_slurm.sh $(BIN)/pytest -q -rP tests/slurm/real_report.py

dashboards: $(VENV)/.dev
	$(BIN)/python -m dashboards
	$(MAKE) chart

# Helm reads only the chart's own folder, and a link out of it breaks when the folder is copied.
chart:
	rm -rf helm/loadvane/rules helm/loadvane/dashboards
	install -D -m 644 -t helm/loadvane/rules rules/*.yml
	install -D -m 644 -t helm/loadvane/dashboards dashboards/*.json
	sed -i -E 's/^(version|appVersion): .*/\1: $(VERSION)/' helm/loadvane/Chart.yaml

# The wheel and the packaged chart, in dist/. Needs helm.
dist: | $(BIN)/pip
	$(BIN)/pip wheel -q --no-deps -w dist .
	helm package -d dist helm/loadvane

version:
	@echo $(VERSION)

docs: $(VENV)/.dev
	$(BIN)/python -m tools.reference

# The README's picture. It needs Chromium, Prometheus and promtool.
picture: $(VENV)/.dev
	$(BIN)/python -m tools.picture

# Adds PyTorch, for the recipes in training/ and their tests.
training: $(VENV)/.dev $(VENV)/.training

# Rewrites docs/benchmarks.md. Name some in ARGS, as in: make benchmarks ARGS=exporter_cost
benchmarks: $(VENV)/.dev
	$(BIN)/python -m benchmarks.timings $(ARGS)

lint: $(VENV)/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy --strict exporter
	$(BIN)/lint-imports --no-cache

# Needs uv. Add ARGS=--upgrade to move to newer versions.
LOCK := uv pip compile --universal --python-version 3.11 --no-annotate --custom-compile-command "make lock" -q
lock:
	$(LOCK) $(ARGS) pyproject.toml --all-extras --group dev -o requirements/dev.txt
	$(LOCK) $(ARGS) pyproject.toml --constraint requirements/dev.txt -o requirements/run.txt
	$(LOCK) $(ARGS) pyproject.toml --constraint requirements/dev.txt --generate-hashes -o requirements/image.txt
	$(LOCK) $(ARGS) --group build --generate-hashes -o requirements/build.txt

$(BIN)/pip:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Loadvane needs Python 3.11 or later. Name one, as in: make run PYTHON=python3.12")'
	@$(PYTHON) -m venv $(VENV)

$(VENV)/.%: requirements/%.txt pyproject.toml | $(BIN)/pip
	@echo "Installing into $(VENV). This happens once." >&2
	@$(BIN)/pip install -q -r $<
	@$(BIN)/pip install -q --no-deps -e .
	@touch $@
