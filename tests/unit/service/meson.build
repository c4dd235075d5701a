unit_tests += files('test_history_times.c')
