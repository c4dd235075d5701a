# Only Mono's headers are needed: its functions come from the program that loads the module.
mono = dependency('mono-2', version: '>= 5.18', required: get_option('mono'), include_type: 'system')
if not mono.found()
  subdir_done()
endif

shared_module('mono-profiler-profd',
  files(
    'allocations.c',
    'call_values.c',
    'calls.c',
    'class_loads.c',
    'closing.c',
    'collections.c',
    'coverage.c',
    'crashes.c',
    'jit.c',
    'lifetimes.c',
    'method_filter.c',
    'module.c',
    'names.c',
    'roots.c',
    'snapshot.c',
    'value_text.c',
  ) + byte_line_source,
  c_args: ['-fno-sanitize=all', '-fno-plt'],
  link_args: in_target_link_args + ['-fno-sanitize=all'],
  dependencies: [agent, threads, mono.partial_dependency(compile_args: true, includes: true)],
  kwargs: beside_agent,
)
