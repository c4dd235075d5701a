collector_sources = []
collector_dependencies = [glib, threads, math, dependency('libelf'), dependency('libdw')]

collector_sources += files(
  'capture.c',
  'collector.c',
  'cpu_total.c',
  'descriptor_passing.c',
  'helper_process.c',
  'kernel_settings.c',
  'remap_watch.c',
  'stack_builder.c',
)
subdir('bpf')
subdir('image')
subdir('ring')
subdir('perf')
subdir('process')
subdir('ptrace')
subdir('runtime')
subdir('timeline')
subdir('unwind')
subdir('wall')

collectors = declare_dependency(
  link_with: static_library('collectors', collector_sources,
    include_directories: root_include, dependencies: collector_dependencies),
  include_directories: root_include,
  dependencies: collector_dependencies,
)
