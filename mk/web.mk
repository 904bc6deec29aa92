# Compiles the console's files in, with the system's copy of dygraphs.
DYGRAPHS ?= /usr/share/javascript/dygraphs/dygraph.min.js
CONSOLE_FILES := $(sort $(wildcard daemon/web/console/*)) $(DYGRAPHS)

$(DYGRAPHS):
	@echo "$@ is missing. Run scripts/install-packages.sh build, or set DYGRAPHS." >&2; exit 1

# The folder is a prerequisite too, so that a file that is removed goes.
$(BUILD)/generated/console_files.c: $(CONSOLE_FILES) daemon/web/console mk/web.mk
	@mkdir -p $(@D)
	@{ echo '#include "daemon/web/files.h"'; \
	   echo 'const struct console_file console_files[] = {'; \
	   for file in $(CONSOLE_FILES); do \
	       echo "{\"$${file##*/}\", $$(wc -c <$$file),"; \
	       od -An -v -to1 $$file | sed 's/ /\\/g; s/.*/"&"/'; \
	       echo '},'; \
	   done; \
	   echo '{0}};'; } >$@

$(BUILD)/obj/console_files.o: $(BUILD)/generated/console_files.c
	@mkdir -p $(@D)
	$(COMPILE) -c $< -o $@

$(BUILD)/obj/daemon/web.a: $(BUILD)/obj/console_files.o
