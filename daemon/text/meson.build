daemon_sources += files(
  'duration.c',
  'fatal.c',
  'figures.c',
  'messages.c',
  'printable.c',
  'shorten.c',
  'table.c',
  'values.c',
)
