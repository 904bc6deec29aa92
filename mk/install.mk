# `make install`, `make uninstall` and the Debian packages.
PREFIX ?= /usr/local
BINDIR ?= $(PREFIX)/bin
LIBDIR ?= $(PREFIX)/lib
INCLUDEDIR ?= $(PREFIX)/include
DATADIR ?= $(PREFIX)/share
SYSCONFDIR ?= $(if $(filter /usr /usr/local,$(PREFIX:/=)),/etc,$(PREFIX)/etc)
SYSTEM_UNIT_DIR ?= $(PREFIX)/lib/systemd/system
USER_UNIT_DIR ?= $(DATADIR)/systemd/user
ZSH_COMPLETION_DIR ?= $(DATADIR)/zsh/site-functions
LDCONFIG ?= $(if $(DESTDIR),:,$(if $(filter 0,$(shell id -u)),/sbin/ldconfig,:))

VERSION := $(shell sed -n 's/.*EXECUTORD_VERSION "\(.*\)"/\1/p' common/version.h)
MAN_PAGES := $(patsubst %.md,$(BUILD)/%,$(wildcard man/*.md))
CONFIG_SCHEMA := $(BUILD)/executord.schema.json
INSTALLED_CONFIG = $(DESTDIR)$(SYSCONFDIR)/executord/executord.yaml

.PHONY: installables check-folders install uninstall deb test-packages

installables: $(BUILD)/executord $(BUILD)/executorctl $(BUILD)/$(SONAME) $(BUILD)/libexecutor.a \
              $(MAN_PAGES) $(CONFIG_SCHEMA)
test-programs: $(if $(SANITIZE),,installables)

$(MAN_PAGES): $(BUILD)/%: %.md man/render.sh man/flatten.awk $(wildcard docs/*.md) \
              $(BUILD)/executord $(BUILD)/executorctl
	@command -v lowdown >/dev/null || { \
	    echo "The man pages need lowdown. On Debian or Ubuntu, run:"; \
	    echo "    scripts/install-packages.sh build"; exit 1; } >&2
	@mkdir -p $(@D)
	man/render.sh $< $(BUILD) $(VERSION) > $@

$(CONFIG_SCHEMA): $(BUILD)/executord
	$< --schema > $@

# Everything that is installed but the config. Each entry is KIND:SOURCE:DESTINATION.
into = $(foreach file,$(2),$(1):$(file):$(3)/$(notdir $(file:.in=)))
MANIFEST = \
    $(call into,program,$(BUILD)/executord $(BUILD)/executorctl,$(BINDIR)) \
    data:$(BUILD)/$(SONAME):$(LIBDIR)/libexecutor.so.$(VERSION) \
    link:libexecutor.so.$(VERSION):$(LIBDIR)/$(SONAME) \
    link:$(SONAME):$(LIBDIR)/libexecutor.so \
    $(call into,data,$(BUILD)/libexecutor.a,$(LIBDIR)) \
    $(call into,template,client/libexecutor.pc.in,$(LIBDIR)/pkgconfig) \
    $(call into,data,$(wildcard client/executor*.h client/executor*.hpp),$(INCLUDEDIR)) \
    $(call into,template,$(wildcard systemd/*.in systemd/*.socket),$(SYSTEM_UNIT_DIR)) \
    $(call into,template,$(wildcard systemd/user/*),$(USER_UNIT_DIR)) \
    data:systemd/sysusers.conf:$(PREFIX)/lib/sysusers.d/executord.conf \
    $(foreach page,$(MAN_PAGES), \
        $(call into,data,$(page),$(DATADIR)/man/man$(subst .,,$(suffix $(page))))) \
    $(foreach name,executord executorctl, \
        data:completion/$(name).bash:$(DATADIR)/bash-completion/completions/$(name) \
        $(call into,data,completion/_$(name),$(ZSH_COMPLETION_DIR))) \
    $(call into,data,conf/prometheus-rules.yml conf/grafana-dashboard.json,$(DATADIR)/executord) \
    $(call into,data,$(CONFIG_SCHEMA),$(DATADIR)/executord)

field = $(word $(1),$(subst :, ,$(2)))
destination = "$(DESTDIR)$(call field,3,$(1))"
install_program = install -D -m 755 $(1) $(2)
install_data = install -D -m 644 $(1) $(2)
install_link = ln -sf $(1) $(2)
install_template = $(call install_data,/dev/null,$(2)) && sed \
    $(foreach name,BINDIR LIBDIR INCLUDEDIR SYSCONFDIR VERSION,-e 's|@$(name)@|$($(name))|') \
    -e '/@SUPERVISION@/r systemd/supervision.conf' -e '/@HARDENING@/r systemd/hardening.conf' \
    -e '/^@/d' $(1) > $(2)
define install_entry
$(call install_$(call field,1,$(1)),$(call field,2,$(1)),$(call destination,$(1)))

endef

# They go into unit files and through make's word lists, which both give such characters a meaning.
check-folders:
	@for folder in $(foreach name,BINDIR LIBDIR INCLUDEDIR DATADIR SYSCONFDIR SYSTEM_UNIT_DIR \
	                 USER_UNIT_DIR ZSH_COMPLETION_DIR PREFIX,'$(subst ','\'',$($(name)))'); do \
	    case $$folder in [!/]* | *[][:space:]\"\'\\\#\$$%\&\|:\`*?[]*) \
	        echo "Cannot use \"$$folder\": give an absolute path without spaces, quotes or any" \
	             'of #$$%&*:?[\]|' >&2; exit 1;; \
	    esac; \
	done

install: check-folders installables
	@$(foreach entry,$(MANIFEST),$(call install_entry,$(entry)))
	@[ -e "$(INSTALLED_CONFIG)" ] || $(call install_data,conf/executord.yaml,"$(INSTALLED_CONFIG)")
	@$(LDCONFIG)
	@echo "Installed under $(DESTDIR)$(PREFIX). The config is $(INSTALLED_CONFIG)."

uninstall: check-folders
	@rm -f $(foreach entry,$(MANIFEST),$(call destination,$(entry)))
	@rm -df "$(DESTDIR)$(DATADIR)/executord"
	@$(LDCONFIG)
	@echo "Removed from $(DESTDIR)$(PREFIX). The config and the database stay."

# From a copy, since dpkg-buildpackage writes in the source folder and beside it. The variables
# given to this make must not reach the package's.
deb:
	@scripts/install-packages.sh build deb
	@rm -rf $(BUILD)/deb && mkdir -p $(BUILD)/deb/source
	@cp -a $(filter-out build node_modules $(BUILD),$(wildcard *)) $(BUILD)/deb/source
	cd $(BUILD)/deb/source && env -i PATH="$$PATH" DEB_BUILD_OPTIONS="$$DEB_BUILD_OPTIONS" \
	    dpkg-buildpackage --build=binary --no-sign
	@rm -rf $(BUILD)/deb/source
	@ls $(BUILD)/deb/*.deb

# Needs root: it installs the packages on this machine, and purges them afterwards.
test-packages:
	@scripts/install-packages.sh build deb test packaging
	@PYTHONPATH=tests/e2e $(PYTHON) -m pytest -v tests/packages $(TEST_ARGS)
