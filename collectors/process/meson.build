collector_sources += files(
  'address_space.c',
  'exit_watch.c',
  'keeper.c',
  'process.c',
  'process_table.c',
  'memory.c',
  'own_id.c',
  'procfs.c',
  'root_folder.c',
  'scope.c',
  'time_namespace.c',
)
