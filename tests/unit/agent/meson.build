# These link the agent, so each test is its own target.
tap = static_library('tap', 'tap.c', dependencies: [collectors, agent, check],
  build_by_default: false)
names = ['test_ring', 'test_ring_false', 'test_ring_readers', 'test_ring_state', 'test_ring_stored',
  'test_selection', 'test_managed_appendix']
# A sanitizer's wrappers of libc would add thousands of instructions to step through.
if get_option('b_sanitize') == 'none'
  names += 'test_ring_steps'
endif
foreach name : names
  test(name, executable(name, name + '.c', link_with: [unit_main, tap],
    dependencies: [collectors, agent, check, zstd], build_by_default: false),
    workdir: meson.project_source_root(), timeout: 120,
    # The longest of all, so it starts first.
    priority: name == 'test_ring_steps' ? 1 : 0)
endforeach

test('test_seccomp', executable('test_seccomp', 'test_seccomp.c', '../../../agent/core/seccomp.c',
  link_with: unit_main, include_directories: root_include, dependencies: [glib, check],
  build_by_default: false))

test('test_bare_seccomp', executable('test_bare_seccomp', 'test_bare_seccomp.c',
  '../../../agent/arch' / arch / 'bare_seccomp.c', link_with: unit_main,
  include_directories: root_include, dependencies: [glib, check], build_by_default: false))

test('test_slot_uses', executable('test_slot_uses', 'test_slot_uses.c',
  '../../../agent/arch' / arch / 'slot_uses.c', link_with: unit_main,
  include_directories: root_include, dependencies: [glib, check], build_by_default: false))

test('test_condition_layout', executable('test_condition_layout', 'test_condition_layout.c',
  link_with: unit_main, include_directories: root_include, dependencies: [glib, threads, check],
  build_by_default: false))

# ThreadSanitizer mixes with no other sanitizer. gcc warns that it does not model fences; the agent
# has them only around copies that it is told to leave alone.
if get_option('b_sanitize') == 'none'
  test('test_ring_races', executable('test_ring_races',
    'test_ring_races.c', 'tap.c', '../main.c', agent_sources, ring_reader_sources,
    '../../../collectors/agent/finder.c',
    c_args: agent_args + ['-fsanitize=thread'] + cc.get_supported_arguments('-Wno-tsan'),
    link_args: '-fsanitize=thread',
    include_directories: [root_include, agent_include],
    dependencies: [glib, threads, check, stacks],
    build_by_default: false,
  ), env: {'TSAN_OPTIONS': 'halt_on_error=1', 'G_SLICE': 'always-malloc'}, timeout: 120)
endif
