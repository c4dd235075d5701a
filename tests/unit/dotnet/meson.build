unit_tests += files(
  'test_dotnet_names.c',
  'test_dotnet_socket.c',
  'test_nettrace.c',
  'test_ready_to_run.c',
)
