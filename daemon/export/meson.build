daemon_sources += files(
  'arguments.c',
  'destination.c',
  'encoder.c',
  'firefox.c',
  'folded.c',
  'formats.c',
  'json_emitter.c',
  'lcov.c',
  'pprof.c',
  'redaction.c',
  'stream_copy.c',
  'trace.c',
  'tracks.c',
)

daemon_dependencies += dependency('zlib')
daemon_sources += custom_target('pprof.pb-c',
  input: 'pprof.proto',
  output: ['pprof.pb-c.c', 'pprof.pb-c.h'],
  command: protoc_c,
)
