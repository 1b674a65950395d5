BIN := .venv/bin
JOBS := $(shell nproc)
C_FILES = $(shell find analysis bench scripts -name '*.[ch]')
BUILD = cmake --build build --parallel $(JOBS) --target
FUZZ_SECONDS ?= 15
# Some tests bound a latency, so more workers than cores would fail them. 0 runs the tests in one process.
TEST_WORKERS ?= 2
# A file's tests share fixtures, so they stay with one worker. The files keep their order, since the longest come early.
PYTEST = $(BIN)/pytest --numprocesses $(TEST_WORKERS) --dist loadfile --no-loadscope-reorder
MAKEFLAGS += --no-print-directory

.PHONY: all packages tools demo test test-long wheel test-install references reports benchmark calibration calibration-bisect calibration-explain calibration-turns fuzz lint format clean
.NOTPARALLEL:

all: packages build/CMakeCache.txt
	@$(BUILD) respmeter-bench
	@ln -sf ../../build/respmeter-bench $(BIN)/respmeter-bench

packages:
	@scripts/install-packages.sh run

# The C is built in build/, so the editable install skips CMake.
.venv/.installed: pyproject.toml
	python=$$(scripts/find-python.sh) && $$python -m venv .venv
	$(BIN)/pip install --quiet --config-settings=wheel.cmake=false --editable '.[cluster]'
	@touch $@

.venv/.installed-dev: .venv/.installed
	$(BIN)/pip install --quiet --config-settings=wheel.cmake=false --editable '.[dev]'
	@touch $@

build/CMakeCache.txt: | .venv/.installed
	cmake -S . -B build -DPython_EXECUTABLE="$(CURDIR)/$(BIN)/python" || { rm -f $@; exit 1; }

build/actionlint/.installed: | .venv/.installed
	$(BIN)/python -m respmeter.conda build/actionlint actionlint

tools: all .venv/.installed-dev build/actionlint/.installed
	@scripts/install-packages.sh test
	@cmake -S . -B build -DRESPMETER_TESTS=ON >/dev/null

# For example: make demo ARGS='--repeats 1 --workload pipelined'
demo: all
	$(BIN)/respmeter run tls-matrix --quick $(ARGS)

# For example: make test ARGS='-k gate'
test: tools
	@$(BUILD) test-programs
	ctest --test-dir build --output-on-failure
	$(PYTEST) -m 'not long' $(ARGS)

test-long: tools
	@$(BUILD) test-programs
	$(PYTEST) -m long $(ARGS)

# It always ships the libraries, so that it works where the system lacks them.
wheel: packages .venv/.installed
	rm -f dist/respmeter-*.whl
	$(BIN)/pip wheel --quiet --no-deps --wheel-dir dist \
		--config-settings=cmake.define.RESPMETER_FETCH_LIBRARIES=ON .

test-install: wheel
	@scripts/install-packages.sh test-install
	scripts/test-install.sh dist/respmeter-*.whl

references: all
	PYTHONPATH=scripts $(BIN)/python -m reference $(ARGS)

reports: all
	$(BIN)/respmeter report results/*/

# New inputs go to the first folder given, so the seeds stay as they are. A failing input lands in build/fuzz/.
fuzz: tools
	@cmake -S . -B build/fuzz -DCMAKE_C_COMPILER=clang -DRESPMETER_TESTS=ON -DRESPMETER_FUZZ=ON \
		-DPython_EXECUTABLE="$(CURDIR)/$(BIN)/python" >/dev/null
	@cmake --build build/fuzz --parallel $(JOBS) --target fuzz-programs
	@set -e; for name in $$(ls bench/tests/fuzz/seeds); do \
		echo "Fuzzing $$name"; mkdir -p build/fuzz/corpus/$$name; \
		build/fuzz/fuzz_$$name -max_total_time=$(FUZZ_SECONDS) -timeout=10 -verbosity=0 -print_final_stats=1 \
			-artifact_prefix=build/fuzz/$$name- build/fuzz/corpus/$$name bench/tests/fuzz/seeds/$$name; \
	done

# For example: make benchmark ARGS='--only get-p16 --rounds 9'
benchmark: all
	@$(BUILD) benchmark-programs
	PYTHONPATH=scripts $(BIN)/python -m benchmark $(ARGS)

calibration-turns: all
	PYTHONPATH=scripts $(BIN)/python -m calibration.turns $(ARGS)

calibration-bisect: all
	PYTHONPATH=scripts $(BIN)/python -m calibration.bisections $(ARGS)

calibration: all
	PYTHONPATH=scripts $(BIN)/python -m calibration $(ARGS)

calibration-explain: all
	PYTHONPATH=scripts $(BIN)/python -m calibration.explanations $(ARGS)

lint: tools
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports --no-logo
	shellcheck .ci/run scripts/*.sh
	@$(BIN)/clang-format --dry-run --Werror $(C_FILES)
	@printf '%s\n' $(filter %.c,$(C_FILES)) | xargs -P $(JOBS) -n 4 $(BIN)/clang-tidy --quiet -p build

format: tools
	$(BIN)/ruff format
	@$(BIN)/clang-format -i $(C_FILES)

clean:
	rm -rf build dist .venv
