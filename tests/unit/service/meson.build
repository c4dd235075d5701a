unit_tests += files('test_history_times.c', 'test_readers.c')
