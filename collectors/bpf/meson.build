libbpf = dependency('libbpf', version: '>= 1.1', required: get_option('bpf'))
clang = find_program('clang', required: get_option('bpf'))
if not (libbpf.found() and clang.found())
  collectors_sources += files('left_out.c')
  subdir_done()
endif

# The BPF target has no system headers of its own; it borrows the host's <asm/...>.
multiarch = run_command(cc.cmd_array(), '-print-multiarch', check: false).stdout().strip()
sampler_object = custom_target('sampler.bpf.o',
  input: 'sampler.bpf.c',
  output: 'sampler.bpf.o',
  depfile: 'sampler.bpf.d',
  command: [clang, '-target', 'bpf', '-mcpu=v3', '-std=gnu11', '-O2', '-g', '-ffreestanding',
            '-Wall', get_option('werror') ? ['-Werror'] : [],
            '-I', meson.project_source_root(), '-I', meson.project_build_root(),
            '-idirafter', libbpf.get_variable('includedir'),
            '-idirafter', '/usr/include' / multiarch,
            '-MD', '-MF', '@DEPFILE@', '-c', '@INPUT@', '-o', '@OUTPUT@'],
)
sampler_tables = custom_target('sampler.loader.h',
  input: sampler_object,
  output: 'sampler.loader.h',
  command: [executable('link_programs', 'link_programs.c', dependencies: [glib, libbpf]),
            '@INPUT@'],
  capture: true,
)

collectors_dependencies += libbpf
collectors_sources += sampler_tables
collectors_sources += files(
  'address_rule_table.c',
  'blocked_calls.c',
  'bpf_collector.c',
  'call_traits.c',
  'engine_records.c',
  'hit_programs.c',
  'hit_records.c',
  'loader.c',
  'managed_records.c',
  'one_shot_timers.c',
  'probe_planter.c',
  'probe_reach.c',
  'record_ring.c',
  'record_stack.c',
  'rule_uploader.c',
  'sampler.c',
  'thread_polls.c',
  'wake_records.c',
)
