# `make` builds into $(BUILD) and installs nothing. The other targets are in mk/.
BUILD ?= build
CFLAGS ?= -O2 -g
SANITIZE ?=
WERROR ?=

WARNINGS := -Wall -Wextra -Wshadow -Wformat=2 -Wno-format-nonliteral -Wstrict-prototypes \
            -Wmissing-prototypes -Wvla $(if $(WERROR),-Werror)
SANITIZER_FLAGS := $(if $(SANITIZE),-fsanitize=$(SANITIZE) -fno-sanitize-recover=all \
                   -fno-omit-frame-pointer)
LANGUAGE := -std=gnu11 -D_GNU_SOURCE -I. -I$(BUILD)/generated
COMPILE = $(CC) $(LANGUAGE) $(WARNINGS) -pthread -fPIC -fno-semantic-interposition -MMD -MP \
          $(SANITIZER_FLAGS) $(CPPFLAGS) $(CFLAGS)
LINK = $(CC) -pthread $(SANITIZER_FLAGS) $(CFLAGS) -Wl,--as-needed $(LDFLAGS)
DAEMON_LIBS := -lyaml -lsqlite3 -ljansson -lxxhash -lcurl -ldl -lm

objects = $(patsubst %.c,$(BUILD)/obj/%.o,$(wildcard $(addsuffix /*.c,$(1))))
archives = $(patsubst %,$(BUILD)/obj/%.a,$(1))

DAEMON_PARTS := daemon/server daemon/registry daemon/store daemon/handlers daemon/config \
                daemon/base pool common

.PHONY: all clean
.SECONDARY:
.SECONDEXPANSION:
.DELETE_ON_ERROR:

all: $(BUILD)/executord

$(BUILD)/obj/%.o: %.c
	@mkdir -p $(@D)
	$(COMPILE) -c $< -o $@

$(BUILD)/obj/%.a: $$(call objects,$$*)
	@rm -f $@
	$(AR) rcs $@ $^

$(BUILD)/executord: $(call objects,daemon) $(call archives,$(DAEMON_PARTS))
	$(LINK) $^ $(DAEMON_LIBS) -o $@

clean:
	rm -rf $(BUILD)

include $(sort $(wildcard mk/*.mk))
-include $(shell find $(BUILD)/obj -name '*.d' 2>/dev/null)
