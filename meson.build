project('profd', 'c',
  version: '0.1.0',
  license: 'MIT',
  meson_version: '>= 1.0',
  default_options: ['c_std=gnu11', 'warning_level=2', 'buildtype=debugoptimized'],
)

cc = meson.get_compiler('c')
# An install under a home folder must not need /etc.
config_root = get_option('prefix') == '/usr/local' ? '/' : get_option('prefix')
config_path = config_root / get_option('sysconfdir') / 'profd/profd.conf'
add_project_arguments(
  '-D_GNU_SOURCE',
  '-DPROFD_VERSION="@0@"'.format(meson.project_version()),
  '-DPROFD_BINDIR="@0@"'.format(get_option('bindir')),
  '-DPROFD_LIBDIR="@0@"'.format(get_option('libdir')),
  '-DPROFD_CONFIG="@0@"'.format(config_path),
  '-Wmissing-prototypes', '-Wstrict-prototypes', '-Wvla', '-Wno-unused-parameter',
  language: 'c',
)
root_include = include_directories('.')

# Generic code includes "arch/NAME.h" and "agent/arch/NAME.h", through links in the build folder.
arch = host_machine.cpu_family() == 'aarch64' ? 'arm64' : host_machine.cpu_family()
if not import('fs').is_dir('stacks/arch' / arch)
  error('profd does not run on ' + arch + ' yet.')
endif
foreach link, folder : {'.': 'stacks/arch', 'agent': 'agent/arch'}
  run_command('sh', '-c', 'mkdir -p "$1" && ln -sfn "$0" "$1/arch"',
    meson.project_source_root() / folder / arch, meson.project_build_root() / link, check: true)
endforeach

glib = dependency('glib-2.0', version: '>= 2.68', include_type: 'system')
threads = dependency('threads')
math = cc.find_library('m')

# Each library may use only those that come before it. tests/lint/includes.py has the finer order.
subdir('agent')
subdir('base')
subdir('proto')
subdir('stacks')
subdir('collectors')
subdir('analysis')
subdir('daemon')
subdir('packaging')
subdir('systemd')
if get_option('fuzzers')
  subdir('tests/fuzz')
endif
if get_option('tests').allowed()
  subdir('tests/unit')
endif
