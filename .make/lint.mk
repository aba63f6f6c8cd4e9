C_FILES = $(shell find plugin include tests examples -name node_modules -prune -o -name '*.[ch]' -print)
PRODUCT_SOURCES = $(SOURCES) $(wildcard examples/*.c)
SHELL_FILES = $(shell grep -rlE '^\#!/(usr/)?bin/(env )?(ba)?sh' --exclude-dir=node_modules .ci .make examples tests)

.PHONY: lint
lint: ## Check format, static analysis and warnings
	@$(NEED) $(TEST_PACKAGES) clang-format clang-tidy cppcheck shellcheck
	@echo clang-format; clang-format --dry-run -Werror $(C_FILES)
	@echo warnings; for file in $(PRODUCT_SOURCES); do \
		$(CC) $(SOURCE_FLAGS) $(WARNINGS) -Werror -O2 -S -o /dev/null $$file || exit; done
	@echo cppcheck; cppcheck --quiet --error-exitcode=1 --inline-suppr --std=c11 \
		--include=/usr/include/$$($(CC) -print-multiarch)/sys/queue.h \
		--enable=warning,portability,performance $(filter -D% -I%,$(SOURCE_FLAGS)) $(PRODUCT_SOURCES)
	@echo shellcheck; shellcheck -x $(SHELL_FILES)
	@echo clang-tidy; printf '%s\n' $(filter %.c,$(C_FILES)) | \
		xargs -P "$$(nproc)" -I {} clang-tidy --quiet {} -- $(SOURCE_FLAGS) -fno-caret-diagnostics
