PYTHON ?= python3
BIN := .venv/bin
WITH_TOOLS := PATH="$(CURDIR)/$(BIN):$$PATH"
KERNELS := $(wildcard kernels/*.txt kernels/*/*)

.PHONY: demo test lint sanitize oldest install-check clean
.PHONY: cluster-checks endurance-check network-check seaweedfs-check scale-check deploy-check

# The made-up shop's bundles by their value above chance, and then the paper's job: its patterns by occupancy.
demo: .venv/installed
	$(BIN)/huodist demo
	mkdir -p build
	$(BIN)/huodist demo -o build/shop.parquet
	$(BIN)/huodist mine build/shop.parquet --min-support 1% --min-occupancy 0.7 --min-length 2 --exclude Postage --maximal --top 10

test: .venv/installed .venv/extra-test
	$(BIN)/pytest -n auto $(ARGS)

lint: .venv/installed .venv/extra-lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(WITH_TOOLS) $(BIN)/cython-lint kernels/*/*.pyx kernels/*/*.pxd benchmarks/baselines/*.pyx
	! grep -nE 'except *[?*].*nogil' kernels/*/*  # Cython checks these with the GIL, which stalls the other threads
	$(BIN)/mypy
	$(BIN)/lint-imports

# The kernels' tests under AddressSanitizer and UBSan, in an environment of their own.
sanitize:
	$(PYTHON) -m venv build/sanitize
	build/sanitize/bin/pip install -q -e ".[test]" -C cmake.define.SANITIZE=ON -C build-dir=build/sanitize/kernels
	LD_PRELOAD="$$($(CC) -print-file-name=libasan.so) $$($(CXX) -print-file-name=libstdc++.so)" \
	ASAN_OPTIONS=detect_leaks=0:allocator_may_return_null=1 \
	build/sanitize/bin/pytest -n auto $(addprefix tests/,search database measures analyses input)

# The tests, with the lowest version of each dependency that pyproject.toml allows.
oldest:
	$(PYTHON) -m venv build/oldest
	grep -oE '"[a-z0-9-]+>=[0-9.]+' pyproject.toml | tr -d '"' | sed 's/>=/==/' | sort -u > build/oldest/versions.txt
	build/oldest/bin/pip install -q -c build/oldest/versions.txt scikit-build-core cython cmake ninja
	PATH="$(CURDIR)/build/oldest/bin:$$PATH" pip install -q -c build/oldest/versions.txt --no-build-isolation \
		-e ".[test]" -C build-dir=build/oldest/kernels
	build/oldest/bin/pytest -n auto $(ARGS)

# The main job, outside the checkout, from a wheel, from the source archive and from a git URL.
install-check:
	PYTHON=$(PYTHON) bash .ci/install-check

# One benchmark, as in: make bench ARGS="evaluation support --cap 10". Without ARGS, the list.
.PHONY: bench bench-quick
bench: .venv/installed .venv/extra-bench
	$(BIN)/python -m benchmarks $(ARGS)

BENCHMARKS := $(filter-out __%,$(basename $(notdir $(wildcard benchmarks/*.py))))
bench-quick: .venv/installed .venv/extra-bench
	for name in $(BENCHMARKS); do $(BIN)/python -m benchmarks $$name --quick || exit; done

# Clusters of real processes. docs/contributing.md says what each check needs.
cluster-checks: endurance-check network-check seaweedfs-check scale-check deploy-check

deploy-check: .venv/extra-deploy
endurance-check network-check seaweedfs-check scale-check deploy-check: %-check: .venv/installed .venv/extra-test
	$(BIN)/pytest -s -rs tests/checks/check_$*.py $(ARGS)

clean:
	rm -rf .venv build dist

$(BIN)/python:
	$(PYTHON) -m venv .venv
	$(BIN)/pip install -q --upgrade pip setuptools scikit-build-core cython cmake ninja

# Without build isolation, the build folder is reused and only changed kernels are compiled.
INSTALL := $(WITH_TOOLS) $(BIN)/pip install -q --no-build-isolation -e

.venv/installed: pyproject.toml $(KERNELS) | $(BIN)/python
	$(INSTALL) ".[xlsx]"
	touch $@

.venv/extra-%: pyproject.toml | .venv/installed
	$(INSTALL) ".[$*]"
	touch $@
