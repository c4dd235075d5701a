daemon_sources += files(
  'dotnet.c',
  'invocation.c',
  'java.c',
  'java_attach.c',
  'mono.c',
  'node.c',
  'runtime.c',
  'runtime_watch.c',
  'sweeper.c',
)
