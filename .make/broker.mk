# Demos and tests run a copy of the installed broker. An AppArmor profile goes by the path
# /usr/sbin/mosquitto, and would keep that from reading a scratch folder or a plugin in build/.
BROKER_COPY := $(if $(filter $(abspath $(BUILD))/mosquitto,$(MOSQUITTO)),broker-copy)

.PHONY: broker-copy
broker-copy:
	@$(NEED) mosquitto
	@cmp -s /usr/sbin/mosquitto $(MOSQUITTO) || install -D /usr/sbin/mosquitto $(MOSQUITTO)

demo run demo-cluster demo-web e2e-programs bench soak test-package test-browser: $(BROKER_COPY)

# The tests look for this plugin beside the broker, where the copy has none.
ifdef BROKER_COPY
test test-e2e: export DYNSEC = $(shell find /usr/lib -maxdepth 2 -name mosquitto_dynamic_security.so)
endif
