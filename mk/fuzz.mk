# `make fuzz` runs each tests/fuzz/fuzz_NAME.c under libFuzzer, ASan and UBSan. Corpora, logs and
# findings stay in $(BUILD)/fuzz/NAME.
FUZZ_SECONDS ?= 600
FUZZ_TARGETS ?= $(patsubst tests/fuzz/fuzz_%.c,%,$(wildcard tests/fuzz/fuzz_*.c))

# Each has a stand-in in tests/fuzz, so that no input can reach the machine.
FUZZ_WRAPPED := file_read getpwnam_r getgrnam_r runner_run runner_refresh registry_backup \
                reloader_ask reloader_path
FUZZ_RUNS := $(addprefix fuzz-,$(FUZZ_TARGETS))

.PHONY: fuzz $(FUZZ_RUNS)

fuzz:
	@scripts/install-packages.sh build fuzz
	@$(MAKE) $(IN_PARALLEL) --keep-going BUILD=$(BUILD)/fuzz CC=clang \
	    CFLAGS='-O1 -g -Wno-missing-field-initializers' \
	    SANITIZE=fuzzer-no-link,address,undefined $(FUZZ_RUNS)

$(FUZZ_RUNS): fuzz-%: $(BUILD)/fuzz_%
	tests/fuzz/run.sh $< $(FUZZ_SECONDS)

$(BUILD)/fuzz_%: $(addprefix $(BUILD)/obj/tests/fuzz/,fuzz_%.o sandbox.o stand_ins.o) \
                 $(call archives,$(DAEMON_PARTS) client client/embedded)
	$(LINK) -fsanitize=fuzzer $(FUZZ_WRAPPED:%=-Wl,--wrap=%) $(call grouped,$^) $(DAEMON_LIBS) -o $@
