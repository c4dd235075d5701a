collector_sources += files(
  'discovery.c',
  'orphans.c',
  'ptrace_collector.c',
  'stop_guard.c',
  'stopped_x86_64.c',
  'stopper.c',
)
