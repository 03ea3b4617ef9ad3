# A thin front for CMake's presets. The compiler and the libraries come from conda-forge, into .env.

# Caches live outside the checkout, so that a fresh clone starts warm.
CACHE := $(or $(XDG_CACHE_HOME),$(HOME)/.cache)/bergy
export CONDA_PKGS_DIRS := $(CACHE)/conda
export MYPY_CACHE_DIR := $(CACHE)/mypy
export RUFF_CACHE_DIR := $(CACHE)/ruff
export CCACHE_DIR := $(CACHE)/ccache
export CCACHE_BASEDIR := $(CURDIR)
export CCACHE_NOHASHDIR := true
export CCACHE_SLOPPINESS := pch_defines,time_macros,include_file_mtime,include_file_ctime
# Each clone has its own copy of the compiler, so the file's date does not identify it.
export CCACHE_COMPILERCHECK := %compiler% --version

export NINJA_STATUS := [%f/%t, %es] $()

BIN := $(CURDIR)/.env/bin
RUN := PATH="$(BIN):$$PATH"
READY := .env/environment.stamp
PYTEST := $(RUN) python -m pytest --numprocesses auto
INTEROP := "$(BIN)/python" tools/interop.py
BROWSER := "$(BIN)/python" tools/browser.py
CXX_FILES = $(shell find bench examples include src tests -name '*.cc' -o -name '*.h')

.PHONY: all demo test sanitize lint format interop interop-slow storage-suite bench growth costs latency nightly-job clean configure-release configure-debug
.PHONY: aarch64 servers-test wheel wheel-test git-install-test dbt-test python-package interop-ray ray-costs history-costs publish-costs copy-costs on-call-costs serve-speed browser screenshot
.PHONY: index-costs upkeep-costs recovery-costs postgres-speed kafka-speed
.NOTPARALLEL:

all: configure-release
	$(RUN) cmake --build --preset release --target bergy

demo: all
	rm -rf build/demo
	build/bin/bergy --warehouse build/demo demo

test: configure-release
	$(RUN) cmake --build --preset release
	$(RUN) ctest --preset release --parallel
	$(PYTEST)

# A sanitizer's usual exit status, 1, would pass for an orderly failure.
# Its stack frames are many times larger, and some tests nest as deep as the limits allow.
# Its own memory would count against the bounds on the process.
sanitize: export ASAN_OPTIONS := abort_on_error=1
sanitize: export UBSAN_OPTIONS := abort_on_error=1:print_stacktrace=1
sanitize: configure-debug
	$(RUN) cmake --build --preset debug
	ulimit -s 65536; $(RUN) ctest --preset debug
	ulimit -s 65536; BERGY="$(CURDIR)/build/debug/bin/bergy" $(PYTEST) --ignore tests/python -k "not within_the_memory_limit and not larger_than_memory"

aarch64: $(READY)
	$(RUN) python tools/aarch64.py

wheel: $(READY)
	$(RUN) python tools/make_wheel.py

wheel-test: wheel
	$(RUN) BERGY_INSTALL="$$(ls build/dist/*.whl)" python -m pytest tests/wheel

# Builds the last commit once more, in pip's own clone.
git-install-test: $(READY)
	BERGY_INSTALL="git+file://$(CURDIR)@$$(git rev-parse HEAD)" "$(BIN)/python" -m pytest tests/wheel

lint: configure-release
	@echo clang-format; $(RUN) clang-format --dry-run -Werror $(CXX_FILES)
	$(RUN) ruff format --check
	$(RUN) ruff check
	$(RUN) mypy
	$(RUN) python tools/tidy.py

format: $(READY)
	@echo clang-format; $(RUN) clang-format -i $(CXX_FILES)
	$(RUN) ruff check --select I --fix
	$(RUN) ruff format

# Each suite keeps about one core busy, so they run side by side.
interop: all
	$(BROWSER) tests/server/page/browser > build/browser.log 2>&1 & \
	$(INTEROP) --no-servers tests/interop; engines=$$?; wait $$!; page=$$?; cat build/browser.log; exit $$((engines | page))

servers-test: all storage-suite python-package
	$(INTEROP) --ray tests/on_ray > build/ray.log 2>&1 & \
	$(INTEROP) tests/real_servers; servers=$$?; wait $$!; ray=$$?; cat build/ray.log; exit $$((servers | ray))

browser: all
	$(BROWSER) tests/server/page/browser

screenshot: all
	$(BROWSER) --script tests/server/page/screenshot.py

interop-ray: python-package
	$(INTEROP) --ray tests/on_ray

dbt-test: python-package
	"$(BIN)/python" tools/with_dbt.py --numprocesses auto tests/with_dbt

python-package: configure-release
	$(RUN) cmake --build --preset release --target python

interop-slow: all storage-suite
	$(INTEROP) --slow tests/real_servers

storage-suite: configure-release
	$(RUN) cmake --build --preset release --target storage_tests

bench: all
	"$(BIN)/python" tools/benchmark.py speed $(ARGS)

growth: all
	"$(BIN)/python" tools/benchmark.py growth $(ARGS)

costs: all
	$(RUN) cmake --build --preset release --target many_files
	$(RUN) python bench/costs.py

upkeep-costs: all
	$(RUN) cmake --build --preset release --target stream_upkeep
	build/bin/stream_upkeep

# ARGS are the table's rows, and the memory limit in megabytes.
index-costs: all
	$(RUN) cmake --build --preset release --target key_index
	folder=$$(mktemp -d) && trap 'rm -r "$$folder"' EXIT && build/bin/key_index "$$folder" $(or $(ARGS),100000000 256)

history-costs: all
	$(RUN) python bench/history.py

publish-costs: all
	$(RUN) python bench/publish.py

copy-costs: all
	$(RUN) python bench/copies.py

recovery-costs: all
	$(RUN) python -m bench.recovery $(ARGS)

on-call-costs: all
	$(RUN) python -m bench.on_call

postgres-speed: all
	$(INTEROP) --no-servers --script bench/stream_postgres.py $(ARGS)

serve-speed: all
	$(INTEROP) --script bench/serve.py

kafka-speed: all
	$(INTEROP) --no-servers --kafka-connect --script bench/stream_kafka.py $(ARGS)

latency: all
	$(INTEROP) --script bench/latency.py

nightly-job: all
	$(INTEROP) --no-servers --script bench/nightly.py spark
	$(INTEROP) --slow --script bench/nightly.py trino

ray-costs: python-package
	$(INTEROP) --ray --script bench/ray_costs.py

clean:
	rm -rf build

configure-release configure-debug: configure-%: $(READY)
	$(RUN) cmake --preset $*

$(READY): environment.yml
	python3 tools/environment.py
	"$(BIN)/python" tools/duckdb_headers.py
	touch $@
