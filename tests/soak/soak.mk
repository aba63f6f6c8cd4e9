MINUTES ?= 20
SOAK_OBJECTS := $(patsubst %.c,$(BUILD)/%.o,$(wildcard tests/soak/*.c))

$(BUILD)/tests/soak/soak: $(SOAK_OBJECTS) $(BUILD)/libbench.a $(BUILD)/plugin/base/buffer.o $(BUILD)/libsupport.a
	$(LINK) -o $@ $^ $(SUPPORT_LIBS) -lm

.PHONY: soak
soak: ## Run three nodes through seeded kills, then check every state; MINUTES=20, SEED=number
	@$(NEED) $(TEST_PACKAGES)
	@$(MAKE) --silent $(PLUGIN) $(BUILD)/tests/soak/soak
	@MOSQUITTO='$(MOSQUITTO)' PLUGIN='$(PLUGIN)' $(BUILD)/tests/soak/soak '$(MINUTES)' '$(or $(SEED),$(shell date +%s))'
