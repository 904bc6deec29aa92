# `make bench` measures the daemon beside its peers. bench/README.md explains these variables.
SUITES ?=
CASES ?=
PEERS ?=
RUNS ?=
SECONDS ?=
SCALE ?=

BENCH_BASE := $(call archives,bench/base common)
BENCH_SINGLES := $(addprefix $(BUILD)/bench/,handlers/command handlers/worker handlers/http \
                   probes/sync probes/spawn probes/library probes/services)
BENCH_PLUGINS := $(addprefix $(BUILD)/bench/handlers/,plugin.so sleeper.so)
GLIB_FLAGS = $(patsubst -I%,-isystem %,$(shell pkg-config --cflags glib-2.0))
flag = $(if $(2),--$(1) $(2))

.PHONY: bench bench-programs bench-peer-programs

bench:
	@scripts/install-packages.sh build bench >&2
	@$(MAKE) $(IN_PARALLEL) all bench-programs bench-peer-programs >&2
	@$(PYTHON) -m bench --build $(BUILD) $(call flag,suites,$(SUITES)) $(call flag,cases,$(CASES)) \
	    $(call flag,peers,$(PEERS)) $(call flag,runs,$(RUNS)) $(call flag,seconds,$(SECONDS)) \
	    $(call flag,scale,$(SCALE))

bench-programs: $(BENCH_SINGLES) $(BENCH_PLUGINS) $(addprefix $(BUILD)/bench/,load pools/executor)
bench-peer-programs: $(BUILD)/bench/pools/glib $(BUILD)/bench/pools/Pools.class
test-programs: $(BUILD)/bench/load $(BUILD)/bench/handlers/worker

$(BENCH_SINGLES): $(BUILD)/%: $(BUILD)/obj/%.o
$(BUILD)/bench/load: $(call objects,bench/load)
$(BENCH_PLUGINS): $(BUILD)/%.so: $(BUILD)/obj/%.o
$(BUILD)/bench/pools/executor $(BUILD)/bench/pools/glib: $(BUILD)/%: $(BUILD)/obj/%.o \
                                                         $(BUILD)/obj/bench/pools/main.o
$(addprefix $(BUILD)/bench/,probes/library probes/services pools/executor): $(BUILD)/libexecutor.a

$(BENCH_PLUGINS): BENCH_LINK_FLAGS = -shared
$(BUILD)/bench/pools/glib: BENCH_LINK_FLAGS = $(shell pkg-config --libs glib-2.0)
$(BUILD)/obj/bench/pools/glib.o $(BUILD)/lint/bench/pools/glib.c.ok: LANGUAGE += $(GLIB_FLAGS)

$(BENCH_SINGLES) $(BENCH_PLUGINS) $(addprefix $(BUILD)/bench/,load pools/executor pools/glib): \
        $(BENCH_BASE)
	@mkdir -p $(@D)
	$(LINK) $(filter %.o,$^) $(filter %.a,$^) $(BENCH_LINK_FLAGS) -o $@

$(BUILD)/bench/pools/Pools.class: bench/pools/Pools.java
	javac -d $(@D) $<
