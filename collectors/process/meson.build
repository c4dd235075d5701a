collector_sources += files(
  'address_space.c',
  'cpu_usage.c',
  'exit_watch.c',
  'keeper.c',
  'memory.c',
  'process.c',
  'process_table.c',
  'own_id.c',
  'procfs.c',
  'root_folder.c',
  'scope.c',
  'time_namespace.c',
)
