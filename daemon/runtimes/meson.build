daemon_sources += files(
  'dotnet.c',
  'invocation.c',
  'java.c',
  'mono.c',
  'node.c',
  'runtime.c',
  'runtime_watch.c',
)
