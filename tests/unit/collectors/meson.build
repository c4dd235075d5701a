unit_tests += files(
  'test_address_space.c',
  'test_borrowed_thread.c',
  'test_code_rules.c',
  'test_cpu_list.c',
  'test_cpu_usage.c',
  'test_descriptor_passing.c',
  'test_engine_stack.c',
  'test_hit_totals.c',
  'test_instructions.c',
  'test_kernel_events.c',
  'test_kernel_version.c',
  'test_placement.c',
  'test_polling.c',
  'test_procfs.c',
  'test_stack_build.c',
  'test_stolen_time.c',
  'test_stopper.c',
  'test_time_accounting.c',
  'test_timeline.c',
  'test_wait_parsers.c',
  'test_waited_child.c',
)

if libbpf.found() and clang.found()
  unit_tests += files('test_rule_upload.c')
  executable('verify_programs', 'verify_programs.c', sampler_tables, dependencies: collectors)
endif
