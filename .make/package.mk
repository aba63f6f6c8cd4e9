# /usr rather than /usr/local, so that the plugin is where every config in the manual looks for it.
PREFIX ?= /usr
INSTALLED_PLUGIN = $(PREFIX)/lib/roomstate.so
INSTALLED_COMMAND = $(PREFIX)/bin/roomstate
INSTALLED_MAN_PAGE = $(PREFIX)/share/man/man1/roomstate.1
INSTALLED_DATA = $(PREFIX)/share/roomstate
INSTALLED_DOCS = $(PREFIX)/share/doc/roomstate

# They keep their places relative to each other, so that the manual's links and commands hold.
MANUAL := $(filter-out docs/roomstate.1,$(wildcard README.md CHANGELOG.md docs/*.* examples/*.c \
	examples/recipes/*.acl examples/web/page/* examples/docker/*))
CONFIGS := mosquitto.conf.example $(wildcard examples/recipes/*.conf)

.PHONY: install uninstall deb
install: $(PLUGIN) $(BUILD)/roomstate ## Install the plugin, the command and the manual; takes PREFIX and DESTDIR
	@install -D -m 644 $(PLUGIN) '$(DESTDIR)$(INSTALLED_PLUGIN)'
	@install -D -m 755 $(BUILD)/roomstate '$(DESTDIR)$(INSTALLED_COMMAND)'
	@install -D -m 644 docs/roomstate.1 '$(DESTDIR)$(INSTALLED_MAN_PAGE)'
	@install -D -m 644 .make/debian/apparmor '$(DESTDIR)$(INSTALLED_DATA)/apparmor'
	@sed -i 's|^/usr/lib/roomstate.so|$(INSTALLED_PLUGIN)|' '$(DESTDIR)$(INSTALLED_DATA)/apparmor'
	@set -e; for file in $(MANUAL) $(CONFIGS); do \
		install -D -m 644 $$file '$(DESTDIR)$(INSTALLED_DOCS)'/$$file; \
	done
	@cd '$(DESTDIR)$(INSTALLED_DOCS)' && sed -i 's|^plugin .*|plugin $(INSTALLED_PLUGIN)|' $(CONFIGS)
	@echo 'Installed $(DESTDIR)$(INSTALLED_PLUGIN) and $(DESTDIR)$(INSTALLED_COMMAND),'
	@echo 'and the manual in $(DESTDIR)$(INSTALLED_DOCS).'
	@echo 'To turn it on, copy mosquitto.conf.example from there to'
	@echo '/etc/mosquitto/conf.d/roomstate.conf and restart Mosquitto.'

uninstall: ## Remove what `make install` put in place; configs and stores stay
	rm -f '$(DESTDIR)$(INSTALLED_PLUGIN)' '$(DESTDIR)$(INSTALLED_COMMAND)' \
		'$(DESTDIR)$(INSTALLED_MAN_PAGE)'
	rm -rf '$(DESTDIR)$(INSTALLED_DATA)' '$(DESTDIR)$(INSTALLED_DOCS)'

DEB_WORK = $(BUILD)/deb
DEB = $(BUILD)/roomstate_$(VERSION)_$(shell dpkg --print-architecture).deb

# A build of its own, with the distribution's flags.
deb: ## Build a Debian package in build/
	@$(NEED) $(BUILD_PACKAGES) dpkg-dev
	@rm -rf $(DEB_WORK)/root
	@set -e; flags=$$(DEB_BUILD_MAINT_OPTIONS=hardening=+all dpkg-buildflags --export=cmdline); \
	eval "$(MAKE) --silent install $$flags SANITIZE= BUILD=$(DEB_WORK) \
		PLUGIN=$(DEB_WORK)/roomstate.so PREFIX=/usr DESTDIR=$(DEB_WORK)/root" >/dev/null
	@.make/pack-deb $(VERSION) $(DEB_WORK) $(DEB)
