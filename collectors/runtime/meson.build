# What reads a target's lists of code, which the fuzzers build again.
code_reader_sources = files(
  'code_history.c',
  'code_map.c',
  'jit_code.c',
  'jitdump.c',
  'nettrace.c',
  'perf_map.c',
  'ready_to_run.c',
)
collector_sources += code_reader_sources + files(
  'code_events.c',
  'code_file.c',
  'code_files.c',
  'code_print.c',
  'detached.c',
  'dotnet_listing.c',
  'dotnet_names.c',
  'dotnet_process.c',
  'dotnet_profiler.c',
  'dotnet_session.c',
  'dotnet_socket.c',
  'dotnet_visits.c',
  'jit_process.c',
  'jit_rules.c',
  'jit_store.c',
  'target_code.c',
)
