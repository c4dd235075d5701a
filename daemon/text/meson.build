daemon_sources += files(
  'duration.c',
  'figures.c',
  'messages.c',
  'printable.c',
  'table.c',
  'values.c',
)
