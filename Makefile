# `make help` lists the targets. A "## text" comment after a target is its line there.

VERSION := 0.1.0
BUILD ?= build
CFLAGS ?= -O2 -g
MOSQUITTO ?= $(abspath $(BUILD))/mosquitto
PLUGIN ?= $(BUILD)/roomstate.so
# A list for -fsanitize, such as address,undefined or thread. Use a BUILD folder of its own.
SANITIZE ?=

BUILD_PACKAGES := gcc libc6-dev mosquitto-dev libmosquitto-dev libsodium-dev \
	libxxhash-dev libsqlite3-dev libhiredis-dev libevent-dev libssl-dev
NEED := .make/need

WARNINGS := -Wall -Wextra -Wconversion -Wshadow
SANITIZER_FLAGS := $(if $(SANITIZE),-fsanitize=$(SANITIZE) -fno-sanitize-recover=all -fno-omit-frame-pointer)
SOURCE_FLAGS := -std=gnu11 -D_GNU_SOURCE -D_FILE_OFFSET_BITS=64 -DROOMSTATE_VERSION='"$(VERSION)"' -Iinclude -Itests
LTO := $(if $(SANITIZE),,-flto=auto)
# A failed assertion would end the user's broker, so only sanitized builds have them.
ASSERTIONS := $(if $(SANITIZE),,-DNDEBUG)
COMPILE = $(CC) $(SOURCE_FLAGS) $(CPPFLAGS) $(SANITIZER_FLAGS) $(CFLAGS) -pthread -MMD -MP
LINK = $(CC) $(SANITIZER_FLAGS) $(LTO) $(CFLAGS) $(LDFLAGS) -pthread

SOURCES := $(wildcard plugin/*/*.c)
OBJECTS := $(patsubst %.c,$(BUILD)/%.o,$(filter-out plugin/cli/%,$(SOURCES)))
LIBRARIES := -lsodium -lxxhash -lsqlite3 -lhiredis -levent_core -levent_openssl -lssl -lcrypto

.PHONY: all help clean deps
all: $(BUILD)/roomstate.so $(BUILD)/roomstate ## Build the plugin and the command, in build/

# nodelete: OpenSSL leaves exit handlers behind, so it must not be unloaded with the plugin.
$(BUILD)/roomstate.so: $(OBJECTS) plugin/broker/exports.map
	$(LINK) -shared -Wl,--version-script=plugin/broker/exports.map,-z,nodelete -o $@ $(OBJECTS) $(LIBRARIES)

$(BUILD)/plugin/%.o: plugin/%.c Makefile
	@mkdir -p $(@D)
	$(COMPILE) $(ASSERTIONS) $(WARNINGS) $(LTO) -fPIC -fno-plt -fvisibility=hidden -c -o $@ $<

$(BUILD)/%.o: %.c
	@mkdir -p $(@D)
	$(COMPILE) -Wall -Wextra -c -o $@ $<

deps: ## Install the packages that the build needs
	@$(NEED) $(BUILD_PACKAGES)

clean: ## Remove everything that was built
	rm -rf $(BUILD)

help: ## List the targets
	@grep -hE '^[a-z0-9-]+:.*## ' $(MAKEFILE_LIST) | sed -E 's/:.*## /\t/' | sort | expand -t 16

include $(wildcard .make/*.mk examples/*.mk tests/*.mk tests/*/*.mk)

# All but the broker's edge, as an archive, so that the command and the tests link only what they
# use. It comes after the includes, which add to OBJECTS.
$(BUILD)/libroomstate.a: $(filter-out $(BUILD)/plugin/broker/%,$(OBJECTS))
	rm -f $@ && $(AR) rcs $@ $^

-include $(shell find $(BUILD)/plugin $(BUILD)/tests $(BUILD)/examples -name '*.d' 2>/dev/null)
.SECONDARY:
