# Each plugin/cluster/NAME.lua becomes the C string NAME_lua. The scripts travel with each call to
# Redis, so comment lines and indentation are left out.
LUA_FILES := $(wildcard plugin/cluster/*.lua)
LUA_OBJECTS := $(LUA_FILES:%.lua=$(BUILD)/%_lua.o)
OBJECTS += $(LUA_OBJECTS)
$(BUILD)/roomstate.so: $(LUA_OBJECTS)

$(LUA_OBJECTS:.o=.c): $(BUILD)/%_lua.c: %.lua .make/lua.mk
	@mkdir -p $(@D)
	sed -e '1i const char $(*F)_lua[] =' -e '$$a ;' \
		-e 's/^ *//; /^--/d; s/[\\"]/\\&/g; s/.*/"&\\n"/' $< >$@

$(LUA_OBJECTS): %.o: %.c
	$(COMPILE) -fPIC -fvisibility=hidden -c -o $@ $<

.PHONY: lint-lua
lint: lint-lua
lint-lua: ## Check the scripts that run in Redis
	@$(NEED) lua-check
	@echo luacheck; luacheck --quiet --std lua51 --read-globals redis KEYS ARGV -- $(LUA_FILES)
