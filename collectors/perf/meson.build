collector_sources += files(
  'copied_stack.c',
  'cpu_watch.c',
  'none_collector.c',
  'pace.c',
  'perf_collector.c',
  'perf_event.c',
  'perf_ring.c',
  'process_records.c',
  'task_timers.c',
)
