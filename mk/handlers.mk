# The example worker and plugin, and the plugins that the handlers' tests load.
HANDLER_EXAMPLES := $(BUILD)/examples/worker $(BUILD)/examples/plugin.so

all: $(HANDLER_EXAMPLES)

$(BUILD)/examples/worker: $(BUILD)/obj/examples/workers/upper.o
	@mkdir -p $(@D)
	$(LINK) $^ -o $@

$(BUILD)/examples/plugin.so: $(BUILD)/obj/examples/plugin/upper.o
	@mkdir -p $(@D)
	$(LINK) -shared $^ -o $@

TEST_PLUGINS := $(patsubst %.c,$(BUILD)/%.so,$(wildcard tests/unit/handlers/plugins/*.c))

$(TEST_PLUGINS): $(BUILD)/%.so: $(BUILD)/obj/%.o
	@mkdir -p $(@D)
	$(LINK) -shared $^ -o $@

$(patsubst %.c,$(BUILD)/%,$(wildcard tests/unit/handlers/test_*.c)): | $(HANDLER_EXAMPLES) \
                                                                       $(TEST_PLUGINS)
