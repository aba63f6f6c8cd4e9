# The command's parsers are not in the library.
$(BUILD)/tests/fuzz/fuzz_capture: $(BUILD)/plugin/cli/capture.o
$(BUILD)/tests/fuzz/fuzz_conf: $(BUILD)/plugin/cli/conf.o
