# Another plugin, for test_neighbours to load beside this one.
$(BUILD)/tests/neighbour.so: tests/e2e/neighbour/neighbour.c include/broker/api.h
	@mkdir -p $(@D)
	$(CC) $(SOURCE_FLAGS) $(CFLAGS) -Wall -Wextra -pthread -shared -fPIC -o $@ $<

$(BUILD)/tests/e2e/test_neighbours: | $(BUILD)/tests/neighbour.so
