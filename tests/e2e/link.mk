# The test_link programs hold the link to Redis themselves, so they do take the sanitizers.
LINK_TESTS := $(patsubst %.c,$(BUILD)/%,$(wildcard tests/e2e/test_link*.c))
LINK_SANITIZER_FLAGS := $(SANITIZER_FLAGS)

$(LINK_TESTS): $(filter $(BUILD)/plugin/redis/% $(BUILD)/plugin/base/%,$(OBJECTS))
$(LINK_TESTS): private SANITIZER_FLAGS := $(LINK_SANITIZER_FLAGS)
$(LINK_TESTS): private E2E_LIBS := $(LIBRARIES)

$(BUILD)/tests/e2e/test_link_connecting: private E2E_LIBS += -Wl,--wrap=getaddrinfo

$(BUILD)/tests/e2e/test_link_memory: $(BUILD)/tests/unit/failing_malloc.o
$(BUILD)/tests/e2e/test_link_memory: private E2E_LIBS += \
	-Wl,--wrap=malloc,--wrap=calloc,--wrap=realloc,--wrap=strdup,--wrap=strndup
