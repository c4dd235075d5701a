unit_tests += files(
  'test_demangler.c',
  'test_image_names.c',
  'test_image_store.c',
  'test_kernel_names.c',
  'test_languages.c',
  'test_namer.c',
  'test_namesakes.c',
)
