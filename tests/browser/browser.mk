BROWSER_MODULES := tests/browser/node_modules/.package-lock.json

.PHONY: test-browser lint-web
test-browser: ## Drive the live room page in Chromium; CHROMIUM=path picks the browser
	@$(NEED) $(BROKER_PACKAGES) $(if $(CHROMIUM),,chromium)
	@$(MAKE) --silent $(PLUGIN) $(WEB_MODULES) $(BROWSER_MODULES)
	$(DEMO_ENV) CHROMIUM="$$(command -v '$(or $(CHROMIUM),chromium)')" \
		SCREENSHOTS='$(BUILD)/screenshots' node --test tests/browser/live-room.test.js

lint-web: $(WEB_MODULES) $(BROWSER_MODULES) ## Lint the page and its test, and check their types
	tests/browser/node_modules/.bin/eslint --config tests/browser/eslint.config.js \
		--max-warnings 0 examples/web tests/browser
	tests/browser/node_modules/.bin/tsc --project tests/browser
