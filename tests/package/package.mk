.PHONY: test-package
test-package: deb ## Check the Debian package and `make install`, without installing either
	@$(NEED) $(BROKER_PACKAGES) binutils lintian apparmor
	@MOSQUITTO='$(MOSQUITTO)' tests/package/check_deb.sh $(DEB) $(VERSION)
	@tests/package/check_apparmor.sh $(DEB)
	+@tests/package/check_install.sh
