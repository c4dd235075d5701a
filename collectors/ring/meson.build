# What reads an agent's memory, which is built again for ThreadSanitizer.
ring_reader_sources = files(
  'catalogue.c',
  'cycle_clock.c',
  'life.c',
  'listener.c',
  'reader.c',
  'replay.c',
  'run.c',
  'selection.c',
)
collector_sources += ring_reader_sources + files(
  'closing.c',
  'crash_offer.c',
  'door.c',
  'exec_watch.c',
  'finder.c',
  'kept_code.c',
  'labels.c',
  'link.c',
  'notices.c',
  'ring_collector.c',
  'sandbox_watch.c',
  'search.c',
  'silence.c',
  'stack_copy.c',
)
collector_dependencies += declare_dependency(include_directories: agent_include)
