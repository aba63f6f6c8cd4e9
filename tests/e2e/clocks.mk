# fake_clock.c loads libfaketime into brokers.
TEST_PACKAGES += libfaketime
