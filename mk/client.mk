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
	$(LINK) $^ -lncursesw -ltinfo -ljansson -lyaml -lxxhash -lm -o $@

$(EXAMPLES): $(BUILD)/examples/%: $(BUILD)/obj/examples/%.o $(BUILD)/libexecutor.a
	@mkdir -p $(@D)
	$(LINK) $^ -o $@

USES_cli := cli daemon/base common
# The first is for the stand-in daemon.
USES_embedded := tests/unit/client client/embedded client pool common

# The public headers as a user's compiler sees them: strict C11 and C++17, and only -Iclient.
STRICTLY := -Wall -Wextra -Wshadow -Wpedantic -Werror -Iclient
CXX_TEST := $(BUILD)/tests/unit/embedded/test_lambdas

$(CXX_TEST): tests/unit/embedded/test_lambdas.cpp $(wildcard client/executor*.h*) \
             $(BUILD)/libexecutor.a
	@mkdir -p $(@D)
	$(CC) -std=c11 $(STRICTLY) -fsyntax-only tests/unit/embedded/strict/header.c
	$(CXX) -std=c++17 $(STRICTLY) -pthread $(SANITIZER_FLAGS) $(CFLAGS) $(LDFLAGS) $< \
	    $(BUILD)/libexecutor.a -lcmocka -o $@

unit-programs: $(CXX_TEST)
$(BUILD)/lint/tests/unit/embedded/strict/header.c.ok: CPPFLAGS += -Iclient
unit: $(if $(filter-out embedded,$(PART)),,$(CXX_TEST))
