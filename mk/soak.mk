# `make soak`. Under 10 minutes, bounded stores that are still filling may look like growth.
SOAK_SECONDS ?= 1200

.PHONY: soak
soak:
	@scripts/install-packages.sh build test
	@$(MAKE) $(IN_PARALLEL) all
	@SOAK_SECONDS=$(SOAK_SECONDS) EXECUTORD_BUILD=$(abspath $(BUILD)) PYTHONPATH=tests/e2e \
	    $(PYTHON) -m pytest -q -s tests/soak
