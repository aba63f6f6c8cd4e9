# These take their temporary folders from tests/support.
$(BUILD)/tests/unit/test_store: $(SUPPORT_LIBRARY)
