# Each fuzzer is NAME.c, and its line here says how many inputs the tests give it.
# It may have first inputs in seeds/NAME/, or a script seeds/NAME.sh that makes them,
# and a dictionary NAME.dict.
fuzzers = {
  'archive': 3000,
  'asyncio_tasks': 200,
  'code_lists': 30000,
  'confinement': 30000,
  'control_request': 30000,
  'core_file': 3000,
  'cpu_list': 5000,
  'crash_report': 2000,
  'elf_image': 250,
  'event_list': 1000,
  'folded_file': 1000,
  'goroutines': 1000,
  'history_folder': 1000,
  'hotspot_memory': 5000,
  'instructions': 20000,
  'line_tables': 20000,
  'nettrace': 20000,
  'package_index': 20000,
  'pprof_file': 1000,
  'python_memory': 5000,
  'reader_answers': 20000,
  'ready_to_run': 5000,
  'ring_reader': 30000,
  'stream': 200,
  'symbol_names': 10000,
  'usdt_notes': 20000,
  'v8_memory': 5000,
}

foreach name, runs : fuzzers
  program = executable(name, name + '.c', dependencies: daemon, link_args: '-fsanitize=fuzzer',
    c_args: '-DWORKLOADS="@0@"'.format(meson.project_source_root() / 'tests/workloads'),
    build_by_default: false)
  test('fuzz_' + name, find_program('run.sh'), timeout: 180,
    args: [program, '-seed=1', '-runs=@0@'.format(runs), '-verbosity=0'])
endforeach
