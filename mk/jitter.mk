# `make jitter`: the tests again and again, with random pauses in every process, until one fails.
JITTER_MS ?= 20
JITTER_ROUNDS ?= 10
JITTER_LIBRARY := $(abspath $(BUILD))/tests/jitter.so

$(JITTER_LIBRARY): tests/jitter/jitter.c
	@mkdir -p $(@D)
	$(CC) -std=gnu11 -D_GNU_SOURCE -O2 $(WARNINGS) -shared -fPIC $< -o $@ -lm

.PHONY: jitter
jitter:
	@scripts/install-packages.sh build test
	@$(MAKE) $(IN_PARALLEL) test-programs $(JITTER_LIBRARY)
	@for round in $$(seq $(JITTER_ROUNDS)); do \
	    JITTER_MS=$(JITTER_MS) LD_PRELOAD=$(JITTER_LIBRARY) $(RUN_TESTS) || exit; \
	done
