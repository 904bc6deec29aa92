# The demo, the tests and the linters. Each target first installs the packages that it lacks.
PYTHON ?= /usr/bin/python3
# More than there are cores, since the tests mostly wait.
TEST_JOBS ?= 4
# Passed to pytest, as in `make test TEST_ARGS='-k reload'`.
TEST_ARGS ?=

# What follows an install runs in a second make: in parallel, unless the caller chose a -j.
IN_PARALLEL = --no-print-directory --silent $(if $(filter -j%,$(MAKEFLAGS)),,-j$(shell nproc))
RUN_TESTS = EXECUTORD_BUILD=$(abspath $(BUILD)) $(PYTHON) -m pytest -q -n $(TEST_JOBS) \
    --dist loadgroup $(SELECTION) $(TEST_ARGS)
NODE_MODULES := node_modules/.package-lock.json

.PHONY: demo test torture test-programs lint linters format

$(NODE_MODULES): package-lock.json
	@echo "Installing the packages of package.json into node_modules"
	npm ci --ignore-scripts --no-audit --no-fund --loglevel=error

demo:
	@scripts/install-packages.sh build
	@echo "Building in $(BUILD)"
	@$(MAKE) $(IN_PARALLEL) all
	@scripts/demo.sh $(BUILD)

test-programs: all unit-programs $(NODE_MODULES)

torture: SELECTION := -m torture
test torture:
	@scripts/install-packages.sh build test
	@echo "Building in $(BUILD)"
	@$(MAKE) $(IN_PARALLEL) test-programs
	@$(RUN_TESTS)

PROJECT_FILES := $(shell find $(filter-out build node_modules $(BUILD),$(wildcard *)) -type f)
project_files = $(sort $(filter $(1),$(PROJECT_FILES)))
FORMATTED := $(call project_files,%.c %.h %.cc %.cpp %.hpp)
MIGRATION_TEXTS := $(addprefix $(BUILD)/generated/,migrations.inc postgresql_migrations.inc)
TIDY_STAMPS := $(patsubst %,$(BUILD)/lint/%.ok,$(call project_files,%.c))
LINTERS := $(addprefix lint-,format shell python types javascript tidy)

lint:
	@scripts/install-packages.sh build lint
	@$(MAKE) $(IN_PARALLEL) --keep-going --output-sync linters
	@echo "The linters found nothing."

format:
	@scripts/install-packages.sh lint
	@clang-format -i $(FORMATTED)

.PHONY: $(LINTERS)
linters: $(LINTERS)

lint-format:
	clang-format --dry-run --Werror $(FORMATTED)

lint-shell:
	shellcheck .ci/run $(call project_files,%.sh %.bash %.postinst %.prerm)

lint-python:
	$(PYTHON) -m flake8 $(call project_files,%.py)

lint-types:
	$(PYTHON) -m mypy --no-error-summary --cache-dir $(BUILD)/lint/mypy \
	    $(filter-out tests/%,$(call project_files,%.py))

lint-javascript: $(NODE_MODULES)
	node_modules/.bin/eslint --max-warnings 0 eslint.config.js $(call project_files,%.js %.mjs %.cjs)

lint-tidy: $(TIDY_STAMPS)

# How far the analyzer follows each function. Its own default, 225000, takes eight times as long.
TIDY_NODES ?= 20000

# A stamp stands until the file, a header that it includes or the checks change.
# -fno-caret-diagnostics drops the count of the warnings that were ignored in system headers.
$(BUILD)/lint/%.ok: % .clang-tidy | $(MIGRATION_TEXTS)
	@mkdir -p $(@D)
	$(CC) $(LANGUAGE) $(CPPFLAGS) -MM -MP -MT $@ -MF $(@:.ok=.d) $<
	clang-tidy --quiet $< -- $(LANGUAGE) $(CPPFLAGS) -fno-caret-diagnostics \
	    -Xclang -analyzer-config -Xclang max-nodes=$(TIDY_NODES)
	@touch $@

-include $(wildcard $(TIDY_STAMPS:.ok=.d))
