unit_tests += files(
  'test_code_files.c',
  'test_code_map.c',
  'test_interleave.c',
  'test_java_decoders.c',
  'test_java_names.c',
  'test_java_scan.c',
  'test_jit_names.c',
  'test_prologue.c',
  'test_runtime_names.c',
  'test_v8_build.c',
  'test_v8_code.c',
  'test_v8_positions.c',
)
