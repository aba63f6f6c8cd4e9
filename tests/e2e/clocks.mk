# test_cluster_clocks.c loads libfaketime into brokers.
TEST_PACKAGES += libfaketime
