BENCH_OBJECTS := $(patsubst %.c,$(BUILD)/%.o,$(filter-out %/main.c %/discard.c %/stopwatch.c %/no_activity.c,$(wildcard tests/bench/*.c)))
BENCH := $(BUILD)/tests/bench
NODE_RED_VERSION := 4.1.18
NODE_RED_FOLDER := $(BUILD)/node-red
NODE_RED ?=

# An archive, from which the soak takes what it uses.
$(BUILD)/libbench.a: $(BENCH_OBJECTS)
	rm -f $@ && $(AR) rcs $@ $^

$(BENCH)/bench: $(BENCH)/main.o $(BUILD)/libbench.a $(BUILD)/plugin/base/buffer.o $(BUILD)/libsupport.a
	$(LINK) -o $@ $^ $(SUPPORT_LIBS) -lm

$(BENCH)/discard: $(BENCH)/discard.o $(BUILD)/libsupport.a
	$(LINK) -o $@ $^ -lpaho-mqtt3c

$(BENCH)/stopwatch.so: tests/bench/stopwatch.c
	@mkdir -p $(@D)
	$(COMPILE) -Wall -Wextra -fPIC -shared -o $@ $<

$(BENCH)/no_activity.o: tests/bench/no_activity.c
	@mkdir -p $(@D)
	$(COMPILE) $(WARNINGS) $(LTO) -fPIC -fvisibility=hidden -c -o $@ $<

$(BENCH)/no-busiest.so: $(BUILD)/roomstate.so $(BENCH)/no_activity.o
	$(LINK) -shared -Wl,--version-script=plugin/broker/exports.map,-z,nodelete -o $@ \
		$(OBJECTS:%/room/activity.o=$(BENCH)/no_activity.o) $(LIBRARIES)

$(NODE_RED_FOLDER)/node_modules/.bin/node-red:
	@command -v npm >/dev/null || $(NEED) nodejs npm
	npm install --prefix $(NODE_RED_FOLDER) --ignore-scripts --no-audit --no-fund node-red@$(NODE_RED_VERSION)

.PHONY: bench bench-node-red bench-plot
bench: ## Measure the plugin against its targets; ONLY=regex picks rows, QUICK=1 only tries them
	@$(NEED) $(TEST_PACKAGES)
	@$(MAKE) --silent $(PLUGIN) $(BUILD)/roomstate $(BENCH)/bench $(BENCH)/discard $(BENCH)/stopwatch.so \
		$(BENCH)/no-busiest.so
	@MOSQUITTO='$(MOSQUITTO)' PLUGIN='$(PLUGIN)' DISCARD='$(BENCH)/discard' NODE_RED='$(NODE_RED)' \
		PLUGIN_WITHOUT_BUSIEST='$(BENCH)/no-busiest.so' \
		ROOMSTATE='$(BUILD)/roomstate' STOPWATCH='$(abspath $(BENCH)/stopwatch.so)' $(BENCH)/bench $(BUILD)/bench.tsv

bench-node-red: $(NODE_RED_FOLDER)/node_modules/.bin/node-red ## The same, with Node-RED from npm among the peers
	@$(MAKE) --no-print-directory bench NODE_RED=$<

bench-plot: ## Draw docs/performance.svg from the last benchmark run
	@mkdir -p docs
	awk -f tests/bench/plot.awk $(BUILD)/bench.tsv >$(BUILD)/performance.svg
	cp $(BUILD)/performance.svg docs/performance.svg
