# `make` builds into $(BUILD) and installs nothing. The other targets are in mk/.
CFLAGS ?= -O2 -g
SANITIZE ?=
WERROR ?=
# A sanitizer gets a folder of its own, so that it never reuses objects built without it.
comma := ,
BUILD ?= build$(if $(SANITIZE),/$(subst $(comma),-,$(SANITIZE)))

WARNINGS := -Wall -Wextra -Wshadow -Wformat=2 -Wno-format-nonliteral -Wstrict-prototypes \
            -Wmissing-prototypes -Wvla $(if $(WERROR),-Werror)
SANITIZER_FLAGS := $(if $(SANITIZE),-fsanitize=$(SANITIZE) -fno-sanitize-recover=all \
                   -fno-omit-frame-pointer)
LANGUAGE := -std=gnu11 -D_GNU_SOURCE -I. -I$(BUILD)/generated
COMPILE = $(CC) $(LANGUAGE) $(WARNINGS) -pthread -fPIC -fno-semantic-interposition -MMD -MP \
          $(SANITIZER_FLAGS) $(CPPFLAGS) $(CFLAGS)
LINK = $(CC) -pthread $(SANITIZER_FLAGS) $(CFLAGS) -Wl,--as-needed $(LDFLAGS)
DAEMON_LIBS := -lyaml -lsqlite3 -lpq -ljansson -lxxhash -lcurl -lsystemd -lmicrohttpd -ldl -lm
LIBRARY_HEADERS := yaml.h sqlite3.h jansson.h xxhash.h curl/curl.h systemd/sd-daemon.h \
                   microhttpd.h postgresql/libpq-fe.h curses.h uthash.h bsd/sys/tree.h

objects = $(patsubst %.c,$(BUILD)/obj/%.o,$(wildcard $(addsuffix /*.c,$(1))))
archives = $(patsubst %,$(BUILD)/obj/%.a,$(1))
# The linker searches a group until nothing more resolves, so the order of archives is free.
grouped = -Wl,--start-group $(1) -Wl,--end-group

DAEMON_PARTS := $(patsubst %/,%,$(sort $(dir $(wildcard daemon/*/*.c daemon/*/*/*.c)))) pool common

.PHONY: all clean
.SECONDARY:
.SECONDEXPANSION:
.DELETE_ON_ERROR:

all: $(BUILD)/executord

$(BUILD)/headers-found:
	@mkdir -p $(@D)
	@$(CC) $(CPPFLAGS) $(addprefix -include ,$(LIBRARY_HEADERS)) -E -x c /dev/null >/dev/null || { \
	    echo "The compiler or a library's header is missing. On Debian or Ubuntu, run:"; \
	    echo "    scripts/install-packages.sh build"; exit 1; } >&2
	@touch $@

$(BUILD)/obj/%.o: %.c | $(BUILD)/headers-found
	@mkdir -p $(@D)
	$(COMPILE) -c $< -o $@

$(BUILD)/obj/%.a: $$(call objects,$$*)
	@rm -f $@
	$(AR) rcs $@ $^

$(BUILD)/executord: $(call objects,daemon) $(call archives,$(DAEMON_PARTS))
	$(LINK) $(call grouped,$^) $(DAEMON_LIBS) -o $@

clean:
	rm -rf $(BUILD)

include $(sort $(wildcard mk/*.mk))
-include $(shell find $(BUILD)/obj -name '*.d' 2>/dev/null)
