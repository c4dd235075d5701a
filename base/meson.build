base_sources = files(
  'account.c',
  'descriptor_passing.c',
  'detached_process.c',
  'guarded_path.c',
  'helper_process.c',
  'notes.c',
  'quiet_thread.c',
  'range_index.c',
  'text/clock_time.c',
  'text/duration.c',
  'text/fatal.c',
  'text/figures.c',
  'text/messages.c',
  'text/name_parts.c',
  'text/printable.c',
  'text/shorten.c',
  'text/table.c',
  'text/typos.c',
  'text/values.c',
  'text/wrap.c',
)
base_dependencies = [glib, threads, math, declare_dependency(include_directories: root_include)]

base = declare_dependency(
  link_with: static_library('base', base_sources, dependencies: base_dependencies),
  dependencies: base_dependencies,
)
