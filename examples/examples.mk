EXAMPLES := $(BUILD)/examples/publisher $(BUILD)/examples/subscriber
BROKER_PACKAGES := $(BUILD_PACKAGES) mosquitto mosquitto-clients iproute2
# What examples/demo/common.sh reads.
DEMO_ENV = MOSQUITTO='$(MOSQUITTO)' PLUGIN='$(abspath $(PLUGIN))' EXAMPLES='$(BUILD)/examples'

# tests/e2e/test_recipes.c runs them.
E2E_PREREQUISITES += $(EXAMPLES)

$(BUILD)/examples/%.o: examples/%.c
	@mkdir -p $(@D)
	$(COMPILE) $(WARNINGS) -c -o $@ $<

$(BUILD)/examples/publisher: $(BUILD)/examples/publisher.o
	$(LINK) -o $@ $< -lpaho-mqtt3c

$(BUILD)/examples/subscriber: $(BUILD)/examples/subscriber.o
	$(LINK) -o $@ $< -lpaho-mqtt3a

# Node.js often comes from elsewhere than apt, so ask for the command rather than the package.
%/node_modules/.package-lock.json: %/package-lock.json
	@command -v npm >/dev/null || $(NEED) nodejs npm
	cd $* && npm ci --ignore-scripts --no-audit --no-fund --no-update-notifier

WEB_MODULES := examples/web/node_modules/.package-lock.json

# Each builds in a second make, so that the packages are there before the first compiler runs.
.PHONY: examples demo run demo-cluster demo-web
examples: $(EXAMPLES) ## Build the example publisher and subscriber

demo: ## Flood a room on a private broker and show the frames
	@$(NEED) $(BROKER_PACKAGES) libpaho-mqtt-dev
	@$(MAKE) --silent $(PLUGIN) $(EXAMPLES)
	@$(DEMO_ENV) examples/demo/flood.sh

run: ## Keep a private broker up, to try with mosquitto_pub and mosquitto_sub
	@$(NEED) $(BROKER_PACKAGES)
	@$(MAKE) --silent $(PLUGIN)
	@$(DEMO_ENV) examples/demo/run.sh

demo-cluster: ## Show three brokers agree through Redis, lose it, and agree again
	@$(NEED) $(BROKER_PACKAGES) libpaho-mqtt-dev redis-server
	@$(MAKE) --silent $(PLUGIN) $(EXAMPLES)
	@$(DEMO_ENV) examples/demo/cluster.sh

demo-web: ## Serve a live room page, with a simulated crowd
	@$(NEED) $(BROKER_PACKAGES)
	@$(MAKE) --silent $(PLUGIN) $(WEB_MODULES)
	@$(DEMO_ENV) examples/demo/web.sh
