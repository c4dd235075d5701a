coreclr_sources = files(
  'code_events.c',
  'crashes.c',
  'gc_events.c',
  'handles.c',
  'loader_events.c',
  'names.c',
  'parameters.c',
  'precompiled.c',
  'profiler.c',
  'thread_events.c',
)
