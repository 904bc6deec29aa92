# libexecutor, executorctl and the example programs.
SONAME := libexecutor.so.0
LIBRARY_PARTS := $(call objects,client client/embedded) $(call archives,pool common)
EXAMPLES := $(BUILD)/examples/producer $(BUILD)/examples/service
OBJCOPY ?= objcopy

all: $(BUILD)/libexecutor.so $(BUILD)/libexecutor.a $(BUILD)/executorctl \
     $(EXAMPLES)

# Never unloaded, since threads run its code as they exit.
$(BUILD)/$(SONAME): $(LIBRARY_PARTS) client/exports.map
	$(LINK) -shared -Wl,-soname,$(SONAME) -Wl,--version-script=client/exports.map \
	    -Wl,-z,nodelete $(LIBRARY_PARTS) -o $@

$(BUILD)/libexecutor.so: $(BUILD)/$(SONAME)
	ln -sf $(SONAME) $@

# One object whose only global names are the public ones, so that none clashes with a program's.
$(BUILD)/libexecutor.a: $(LIBRARY_PARTS)
	$(LD) -r $^ -o $(BUILD)/obj/libexecutor.o
	$(OBJCOPY) --wildcard --keep-global-symbol='executor_*' $(BUILD)/obj/libexecutor.o
	@rm -f $@
	$(AR) rcs $@ $(BUILD)/obj/libexecutor.o

# Without SQLite and libcurl, which would slow every start.
$(BUILD)/executorctl: $(call objects,cli) $(BUILD)/libexecutor.a \
                      $(call archives,daemon/config daemon/base common)
	$(LINK) $^ -ljansson -lyaml -lm -o $@

$(EXAMPLES): $(BUILD)/examples/%: $(BUILD)/obj/examples/%.o $(BUILD)/libexecutor.a
	@mkdir -p $(@D)
	$(LINK) $^ -o $@

USES_embedded := client/embedded client pool common
