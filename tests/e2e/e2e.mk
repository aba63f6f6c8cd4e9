# The backup test runs the sqlite3 program.
TEST_PACKAGES += sqlite3

SUPPORT_LIBRARY := $(BUILD)/libsupport.a
SUPPORT_LIBS := -lhiredis -lsqlite3 -ljansson
SUPPORT_OBJECTS := $(patsubst %.c,$(BUILD)/%.o,$(wildcard tests/support/*.c))

E2E_SOURCES := $(wildcard tests/e2e/test_*.c)
E2E_TESTS := $(E2E_SOURCES:%.c=$(BUILD)/%)
E2E_SHARED := $(patsubst %.c,$(BUILD)/%.o,$(filter-out $(E2E_SOURCES),$(wildcard tests/e2e/*.c)))
E2E_CHOSEN := $(foreach test,$(E2E_TESTS),$(if $(findstring $(ONLY),$(notdir $(test)))$(if $(ONLY),,all),$(test)))

# The broker is not built with sanitizers, so their runtime has to be loaded ahead of it.
SANITIZER_RUNTIME := $(if $(findstring address,$(SANITIZE)),libasan.so,$(if $(findstring thread,$(SANITIZE)),libtsan.so))
BROKER_PRELOAD := $(if $(SANITIZER_RUNTIME),$(shell $(CC) -print-file-name=$(SANITIZER_RUNTIME)))
E2E_ENVIRONMENT = MOSQUITTO=$(if $(findstring /,$(MOSQUITTO)),$(abspath $(MOSQUITTO)),$(MOSQUITTO)) PLUGIN=$(PLUGIN) BUILD=$(BUILD) BROKER_PRELOAD=$(BROKER_PRELOAD)

# What is under test runs in the broker. The programs that drive it stay plain.
$(SUPPORT_OBJECTS) $(E2E_SHARED) $(E2E_TESTS:=.o) $(E2E_TESTS): private SANITIZER_FLAGS :=

$(SUPPORT_LIBRARY): $(SUPPORT_OBJECTS)
	rm -f $@ && $(AR) rcs $@ $^

$(BUILD)/libe2e.a: $(E2E_SHARED)
	rm -f $@ && $(AR) rcs $@ $^

$(E2E_TESTS): %: %.o $(BUILD)/libe2e.a $(SUPPORT_LIBRARY)
	$(LINK) -o $@ $(filter %.o,$^) $(filter %.a,$^) $(SUPPORT_LIBS) $(E2E_LIBS) -lcmocka

# Other fragments add to E2E_PREREQUISITES, some of them after this one is read.
.PHONY: test-e2e e2e-programs
.SECONDEXPANSION:
e2e-programs: $(PLUGIN) $(E2E_CHOSEN) $$(E2E_PREREQUISITES)
	$(if $(E2E_CHOSEN),,$(error no test program has "$(ONLY)" in its name))

test-e2e: e2e-programs ## Run the tests on real brokers; ONLY=word picks programs, TEST='pattern*' tests
	@$(E2E_ENVIRONMENT) $(RUN_PROGRAMS) $(E2E_CHOSEN)
