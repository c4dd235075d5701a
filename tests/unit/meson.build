check = dependency('check', required: get_option('tests'))
if not check.found()
  subdir_done()
endif

# Each file holds one suite and becomes one program.
unit_tests = []
subdir('collectors')
subdir('dotnet')
subdir('profile')
subdir('proto')
subdir('runtime')
subdir('service')
subdir('symbols')
subdir('unwind')

unit_main = static_library('unit_main', 'main.c',
  include_directories: root_include, dependencies: check)
fs = import('fs')
foreach source : unit_tests
  name = fs.stem(source)
  test(name, executable(name, source, link_with: unit_main, dependencies: [daemon, check],
    build_by_default: false), timeout: 120)
endforeach

subdir('agent')
