protobuf_c = dependency('libprotobuf-c')
zstd = dependency('libzstd')

protoc_c = [find_program('protoc-c'), '--proto_path=' + meson.current_source_dir(),
            '--c_out=@OUTDIR@', '@PLAINNAME@']
profd_pb = custom_target('profd.pb-c',
  input: 'profd.proto',
  output: ['profd.pb-c.c', 'profd.pb-c.h'],
  command: protoc_c,
)
control_pb = custom_target('control.pb-c',
  input: 'control.proto',
  output: ['control.pb-c.c', 'control.pb-c.h'],
  command: protoc_c,
)
install_data('profd.proto', 'control.proto', install_dir: get_option('datadir') / 'profd')

proto_sources = files(
  'blob_table.c',
  'definitions.c',
  'event_batch.c',
  'event_cursor.c',
  'event_packing.c',
  'hit_batch.c',
  'key_table.c',
  'name_batch.c',
  'sample_batch.c',
  'stream_format.c',
  'stream_reader.c',
  'stream_writer.c',
  'wake_batch.c',
)

proto_dependencies = [base, protobuf_c, zstd]
proto = declare_dependency(
  link_with: static_library('proto', proto_sources, profd_pb, control_pb,
    include_directories: root_include, dependencies: proto_dependencies),
  sources: [profd_pb[1], control_pb[1]],
  include_directories: root_include,
  dependencies: proto_dependencies,
)
