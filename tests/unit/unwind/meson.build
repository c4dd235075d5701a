unit_tests += files(
  'test_cfi_step.c',
  'test_walk.c',
)
