daemon_sources += files(
  'arguments.c',
  'destination.c',
  'encoder.c',
  'firefox.c',
  'folded.c',
  'formats.c',
  'json_emitter.c',
  'lcov.c',
  'part.c',
  'part_calls.c',
  'part_events.c',
  'part_intervals.c',
  'pprof.c',
  'pprof_labels.c',
  'redaction.c',
  'saved_event.c',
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
