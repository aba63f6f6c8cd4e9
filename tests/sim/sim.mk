SIM_TESTS := $(patsubst %.c,$(BUILD)/%,$(wildcard tests/sim/test_*.c))
SIM_SHARED := $(patsubst %.c,$(BUILD)/%.o,$(filter-out tests/sim/test_%,$(wildcard tests/sim/*.c)))

$(SIM_TESTS): %: %.o $(SIM_SHARED) $(BUILD)/libroomstate.a
	$(LINK) -o $@ $^ $(LIBRARIES) -lcmocka -ljansson

.PHONY: test-sim
test-sim: $(SIM_TESTS) ## Simulate clusters under faults; SEEDS=count, or SEED=one to trace it
	@set -e; for program in $^; do echo "== $$program"; $$program; done
