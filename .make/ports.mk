# Builds for the other platforms of docs/platforms.md, each in a folder of its name.
PORT_PACKAGES := gcc-arm-linux-gnueabihf libc6-dev-armhf-cross gcc-aarch64-linux-gnu \
	libc6-dev-arm64-cross musl-tools qemu-user
SYSROOT_PACKAGES := $(filter lib%-dev mosquitto-dev,$(BUILD_PACKAGES)) \
	libcmocka-dev libjansson-dev libpaho-mqtt-dev

sysroot = $(abspath $(BUILD))/$(1)/sysroot
CC_armhf = arm-linux-gnueabihf-gcc --sysroot=$(call sysroot,armhf)
CC_arm64 = aarch64-linux-gnu-gcc --sysroot=$(call sysroot,arm64)
CC_musl = musl-gcc -isystem $(call sysroot,musl)
QEMU_armhf = qemu-arm -L $(call sysroot,armhf)
QEMU_arm64 = qemu-aarch64 -L $(call sysroot,arm64)
port = BUILD=$(BUILD)/$(1) CC='$(CC_$(1))' CFLAGS='$(2)' WARNINGS='$(WARNINGS) -Werror' SANITIZE= LTO=

ARMHF_UNIT_TESTS = $(UNIT_TESTS:$(BUILD)/%=$(BUILD)/armhf/%)

.PHONY: test-ports port-armhf port-arm64 port-musl
test-ports: ## Build for armhf, arm64 and musl, and test on ARM under qemu
	@$(NEED) $(BROKER_PACKAGES) $(PORT_PACKAGES)
	@$(MAKE) --no-print-directory --jobs=$$(nproc) $(PLUGIN) $(BROKER_COPY) port-armhf port-arm64 port-musl
	@EMULATOR='$(QEMU_armhf)' tests/run-programs $$(nproc) $(ARMHF_UNIT_TESTS)
	@tests/ports/move_store.sh '$(MOSQUITTO)' '$(PLUGIN)' \
		$(BUILD)/armhf/mosquitto $(BUILD)/armhf/roomstate.so \
		$(BUILD)/arm64/mosquitto $(BUILD)/arm64/roomstate.so

port-armhf: $(BUILD)/armhf/mosquitto
	$(MAKE) $(call port,armhf,-O2) all $(ARMHF_UNIT_TESTS)

port-arm64: $(BUILD)/arm64/mosquitto
	$(MAKE) $(call port,arm64,-O1) all

# The sysroot, and a script that runs the broker in it.
$(BUILD)/armhf/mosquitto $(BUILD)/arm64/mosquitto: $(BUILD)/%/mosquitto: .make/sysroot Makefile
	rm -rf $(call sysroot,$*)
	.make/sysroot $* $(call sysroot,$*) $(SYSROOT_PACKAGES)
	printf '#!/bin/sh\nexec %s %s "$$@"\n' '$(QEMU_$*)' $(call sysroot,$*)/usr/sbin/mosquitto >$@
	chmod +x $@

# Debian has the libraries only for glibc, so this compiles and does not link. musl-gcc is shown
# the headers that Alpine's packages would add, and none of glibc's own.
MULTIARCH_HEADERS = /usr/include/$$($(CC) -print-multiarch)
port-musl:
	mkdir -p $(addprefix $(call sysroot,musl)/,sys openssl)
	cd $(call sysroot,musl) && ln -sf $(MULTIARCH_HEADERS)/sys/queue.h sys && \
		ln -sf /usr/include/openssl/* $(MULTIARCH_HEADERS)/openssl/* openssl && \
		ln -sf $(MULTIARCH_HEADERS)/asm /usr/include/mosquitto* $(addprefix /usr/include/, \
		asm-generic linux event2 hiredis mqtt_protocol.h sodium sodium.h sqlite3.h xxhash.h) .
	$(MAKE) $(call port,musl,-O0) $(SOURCES:%.c=$(BUILD)/musl/%.o)
