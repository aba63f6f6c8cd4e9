TEST_PACKAGES := $(BUILD_PACKAGES) mosquitto mosquitto-clients libcmocka-dev libjansson-dev \
	libpaho-mqtt-dev redis-server openssl binutils

UNIT_TESTS := $(patsubst %.c,$(BUILD)/%,$(wildcard tests/unit/test_*.c))
UNIT_SUPPORT := $(patsubst %.c,$(BUILD)/%.o,$(filter-out tests/unit/test_%,$(wildcard tests/unit/*.c)))

$(BUILD)/libunit.a: $(UNIT_SUPPORT) $(BUILD)/tests/support/model.o
	rm -f $@ && $(AR) rcs $@ $^

# The wrapped allocators are in tests/unit/failing_malloc.c.
$(UNIT_TESTS): %: %.o $(BUILD)/tests/unit/failing_malloc.o $(BUILD)/libunit.a $(BUILD)/libroomstate.a
	$(LINK) -Wl,--wrap=malloc,--wrap=calloc,--wrap=realloc,--wrap=strdup,--wrap=strndup \
		-o $@ $^ $(LIBRARIES) -lcmocka -ljansson

# The end-to-end programs mostly wait for brokers, so several share a core.
TEST_JOBS ?= $(shell echo $$((4 * $$(nproc))))
RUN_PROGRAMS = tests/run-programs $(TEST_JOBS)

.PHONY: test test-unit
test: ## Run all tests, installing what they need; MOSQUITTO=path picks the broker
	@$(NEED) $(TEST_PACKAGES)
	@$(MAKE) --no-print-directory --jobs=$$(nproc) $(UNIT_TESTS) $(SIM_TESTS) e2e-programs
	@$(E2E_ENVIRONMENT) $(RUN_PROGRAMS) $(SIM_TESTS) $(E2E_CHOSEN) $(UNIT_TESTS)

test-unit: $(UNIT_TESTS) ## Run the tests that need no broker
	@$(RUN_PROGRAMS) $^
