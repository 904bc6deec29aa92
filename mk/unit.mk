# Each tests/unit/PART/test_*.c is a cmocka program. It is linked with the other sources in its
# folder and with the archives that USES_PART lists, or else with all of the daemon's.
USES_common := common
USES_pool := pool common
USES_base := daemon/base common
USES_config := daemon/config daemon/base common
USES_store := daemon/store daemon/store/postgres daemon/base pool common
USES_handlers := daemon/handlers daemon/config daemon/base common
USES_client := client pool common

UNIT_TESTS := $(patsubst %.c,$(BUILD)/%,$(wildcard tests/unit/*/test_*.c))
test_helpers = $(filter-out $(BUILD)/obj/tests/unit/$(1)/test_%,$(call objects,tests/unit/$(1)))

$(UNIT_TESTS): $(BUILD)/tests/unit/%: $(BUILD)/obj/tests/unit/%.o \
               $$(call test_helpers,$$(*D)) \
               $$(call archives,$$(or $$(USES_$$(*D)),$$(DAEMON_PARTS)))
	@mkdir -p $(@D)
	$(LINK) $(call grouped,$(filter %.o %.a,$^)) $(TEST_LDFLAGS) -lcmocka $(DAEMON_LIBS) -o $@

.PHONY: unit unit-programs
unit-programs: $(UNIT_TESTS)

# `make unit PART=pool` runs one folder, and shows all its output.
unit: $(filter $(BUILD)/tests/unit/$(if $(PART),$(PART)/)%,$(UNIT_TESTS))
	@set -e; for test in $^; do echo "$$test"; EXECUTORD_BUILD=$(abspath $(BUILD)) $$test; done
