unit_tests += files(
  'test_address_space.c',
  'test_code_rules.c',
  'test_cpu_list.c',
  'test_descriptor_passing.c',
  'test_instructions.c',
  'test_kernel_version.c',
  'test_ledger.c',
  'test_placement.c',
  'test_polling.c',
  'test_procfs.c',
  'test_stopper.c',
  'test_timeline.c',
)
