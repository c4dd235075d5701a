agent_include = include_directories('include')
agent_sources = files(
  # First, so that its variables lie on a page that a dormant agent writes anyway.
  'setup/process.c',
  'arch' / arch / 'bare_seccomp.c',
  'arch' / arch / 'go_handler.c',
  'arch' / arch / 'go_stack.c',
  'core/agent.c',
  'core/announce.c',
  'core/appendix.c',
  'core/chunks.c',
  'core/closing.c',
  'core/context.c',
  'core/descriptor.c',
  'core/footprint.c',
  'core/lookup.c',
  'core/memory.c',
  'core/own_sandbox.c',
  'core/raise.c',
  'core/record.c',
  'core/sandbox.c',
  'core/seccomp.c',
  'core/stack.c',
  'core/state.c',
  'core/system.c',
  'core/thread.c',
  'crash/actions.c',
  'crash/arming.c',
  'crash/hand_over.c',
  'crash/handler.c',
  'crash/runner.c',
  'crash/spare_stack.c',
  'setup/thread.c',
)

# These libraries enter programs that were built without a sanitizer. Lazy binding would run the
# loader inside a signal handler.
in_target = {
  'override_options': ['b_sanitize=none', 'optimization=2'],
  'gnu_symbol_visibility': 'hidden',
  'install': true,
}
in_target_link_args = ['-Wl,-z,now', '-Wl,-z,nodelete']

# The way from the installed agent to the program that it runs at a crash.
program_from_libdir = get_option('bindir') / 'profd'
foreach step : get_option('libdir').split('/')
  program_from_libdir = '..' / program_from_libdir
endforeach
agent_args = ['-DPROFD_PROGRAM_FROM_LIBDIR="@0@"'.format(program_from_libdir)]

# The preload library has them too, since the loader puts what that needs behind libc.
wrapper_sources = files(
  'core/strings.c',
  'wrappers/guards.c',
  'wrappers/limits.c',
  'wrappers/signals.c',
  'wrappers/threads.c',
)
# Keeps the compiler from turning a wrapper or a string function into a call of another, or itself.
wrapper_args = ['-fno-sanitize=all', '-fno-builtin', '-U_FORTIFY_SOURCE']

agent_library = shared_library('profd-agent',
  agent_sources, wrapper_sources, 'wrappers/next.c',
  version: '1.0.0',
  include_directories: [root_include, agent_include],
  c_args: agent_args + wrapper_args + '-fno-plt',
  link_args: in_target_link_args + ['-fno-sanitize=all',
    '-Wl,--version-script=' + meson.current_source_dir() / 'core/agent.map'],
  link_depends: 'core/agent.map',
  dependencies: threads,
  kwargs: in_target,
)
agent = declare_dependency(link_with: agent_library, include_directories: agent_include)
beside_agent = in_target + {'include_directories': root_include, 'install_rpath': '$ORIGIN'}

byte_line_source = files('sampling/byte_line.c')

# What raises events from a program's calls, whether those come by preloading or by routing.
routed_sources = files(
  'core/lookup.c',
  'preload/allocator_code.c',
  'preload/allocators.c',
  'preload/conditions.c',
  'preload/cpp_runtime.c',
  'preload/exceptions.c',
  'preload/images.c',
  'preload/loader_list.c',
  'preload/locks.c',
  'preload/malloc.c',
  'preload/mappings.c',
  'preload/new.c',
  'preload/rebind.c',
  'preload/sampler.c',
  'preload/threads.c',
  'python/events.c',
  'python/interpreter.c',
  'python/own_memory.c',
  'python/waits.c',
  'python/walker.c',
  '../stacks/runtimes/python/layouts.c',
) + byte_line_source + wrapper_sources
# lookup_withdraw() needs the hash style and the separate code.
routed_link_args = in_target_link_args + ['-fno-sanitize=all', '-Wl,--hash-style=both',
  '-Wl,-z,separate-code']
conditions_map = 'arch' / arch / 'conditions.map'
version_script = '-Wl,--version-script=' + meson.current_source_dir()

preload_library = shared_library('profd-preload',
  files(
    'preload/descriptors.c',
    'preload/dlopen.c',
    'preload/inheritance.c',
    'preload/musl.c',
    'preload/program_head.c',
    'preload/programs.c',
    'preload/start.c',
    'wrappers/next.c',
  ) + routed_sources,
  c_args: wrapper_args + '-fexceptions',
  link_args: routed_link_args + [version_script / 'preload/preload.map',
    version_script / conditions_map],
  link_depends: ['preload/preload.map', conditions_map],
  dependencies: [agent, threads],
  kwargs: beside_agent,
)

shared_library('profd-inject',
  files(
    'arch' / arch / 'slot_uses.c',
    'inject/handles.c',
    'inject/loader.c',
    'inject/object.c',
    'inject/routes.c',
    'inject/routing.c',
    'inject/slots.c',
    'inject/start.c',
  ) + routed_sources,
  c_args: wrapper_args + ['-fexceptions', '-DPROFD_INJECTED'],
  link_args: routed_link_args + [version_script / 'inject/inject.map',
    version_script / conditions_map],
  link_depends: ['inject/inject.map', conditions_map],
  dependencies: [agent, threads],
  kwargs: beside_agent,
)

# Unlike the others, this one is unloaded. It is built beside the agent, so that a copy of both for
# a container looks for the agent in its own folder alone.
subdir('coreclr')
shared_module('profd-coreclr', coreclr_sources + byte_line_source,
  c_args: '-fno-sanitize=all',
  link_args: ['-Wl,-z,now', '-fno-sanitize=all'],
  dependencies: [agent, threads],
  kwargs: beside_agent,
)

install_headers('include/profd/agent.h', 'include/profd/catalogue.h', 'include/profd/crash.h',
  'include/profd/fields.h', subdir: 'profd')
import('pkgconfig').generate(agent_library,
  name: 'profd-agent',
  description: 'Events, spans, labels and counters for the profd profiler',
  libraries: '-Wl,-rpath,${libdir}',
)
subdir('mono')
