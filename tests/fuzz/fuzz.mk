FUZZ_SECONDS ?= 10
FUZZERS := $(patsubst %.c,$(BUILD)/%,$(wildcard tests/fuzz/fuzz_*.c))
FUZZ_CHOSEN := $(foreach name,$(notdir $(FUZZERS)),$(if $(findstring $(ONLY),$(name))$(if $(ONLY),,all),$(name)))

$(FUZZERS): %: %.o $(BUILD)/libunit.a $(BUILD)/libroomstate.a
	$(LINK) -fsanitize=fuzzer -o $@ $(filter %.o,$^) $(filter %.a,$^) $(LIBRARIES) -ljansson

.PHONY: fuzz
fuzz: ## Run each fuzzer for FUZZ_SECONDS (10); ONLY=word picks some
	$(if $(FUZZ_CHOSEN),,$(error no fuzzer has "$(ONLY)" in its name))
	@$(NEED) $(BUILD_PACKAGES) clang libclang-rt-dev libcmocka-dev libjansson-dev
	@$(MAKE) --no-print-directory BUILD=$(BUILD)/fuzz CC=clang CFLAGS='-O1 -g' \
		SANITIZE=fuzzer-no-link,address,undefined $(FUZZ_CHOSEN:%=run-%)

# The corpus grows in the build folder, from the seeds. An input that fails is left beside it.
run-fuzz_%: $(BUILD)/tests/fuzz/fuzz_%
	@mkdir -p $(BUILD)/corpus/$*
	@$< -max_total_time=$(FUZZ_SECONDS) -max_len=4096 -timeout=20 \
		-artifact_prefix=$(BUILD)/$*- -dict=tests/fuzz/words.dict \
		$(BUILD)/corpus/$* $(wildcard tests/fuzz/seeds/$*) 2>$(BUILD)/$*.log || \
		{ tail -n 80 $(BUILD)/$*.log; exit 1; }
	@echo "fuzz_$*: $$(tail -n 1 $(BUILD)/$*.log)"
