# The roomstate command.
CLI_OBJECTS := $(patsubst %.c,$(BUILD)/%.o,$(wildcard plugin/cli/*.c))

$(BUILD)/roomstate: $(CLI_OBJECTS) $(BUILD)/libroomstate.a
	$(LINK) -Wl,--as-needed -o $@ $^ $(LIBRARIES)
