C_FILES = $(shell find plugin include tests examples -name node_modules -prune -o -name '*.[ch]' -print)
PRODUCT_SOURCES = $(SOURCES) $(wildcard examples/*.c)
SHELL_FILES = $(shell grep -rlE '^\#!/(usr/)?bin/(env )?(ba)?sh' --exclude-dir=node_modules .ci .make examples tests)

.PHONY: lint
lint: ## Check format, static analysis, warnings and the order of modules
	@$(NEED) $(TEST_PACKAGES) clang-format clang-tidy cppcheck shellcheck
	@echo clang-format; clang-format --dry-run -Werror $(C_FILES)
	@echo warnings; for file in $(PRODUCT_SOURCES:.c=); do mkdir -p $(BUILD)/lint/$${file%/*} && \
		$(CC) $(SOURCE_FLAGS) $(WARNINGS) -Werror -O2 -c -o $(BUILD)/lint/$$file.o $$file.c || exit; done
	@echo modules; .make/check-modules $(SOURCES:%.c=$(BUILD)/lint/%.o)
	@echo cppcheck; cppcheck --quiet --error-exitcode=1 --inline-suppr --std=c11 \
		--include=/usr/include/$$($(CC) -print-multiarch)/sys/queue.h \
		--enable=warning,portability,performance $(filter -D% -I%,$(SOURCE_FLAGS)) $(PRODUCT_SOURCES)
	@echo shellcheck; shellcheck -x $(SHELL_FILES)
	@echo clang-tidy; printf '%s\n' $(filter %.c,$(C_FILES)) | \
		xargs -P "$$(nproc)" -I {} clang-tidy --quiet {} -- $(SOURCE_FLAGS) -fno-caret-diagnostics
