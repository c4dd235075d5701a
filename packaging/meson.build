install_data('completion.bash', rename: 'profd',
  install_dir: get_option('datadir') / 'bash-completion/completions')
install_data('completion.zsh', rename: '_profd',
  install_dir: get_option('datadir') / 'zsh/vendor-completions')
install_subdir('../docs', strip_directory: true,
  install_dir: get_option('datadir') / 'doc/profd/docs')
install_data('../README.md', install_dir: get_option('datadir') / 'doc/profd')

if not find_program('lowdown', required: get_option('man')).found()
  subdir_done()
endif

man_page = find_program('man_page.sh')
foreach page : [
  ['commands', 'profd', '1', 'sample processes and show where their time goes'],
  ['guides', 'profd-guides', '7', 'common questions, worked through'],
  ['collectors', 'profd-collectors', '7', 'how profd samples, and the rights that it needs'],
  ['events', 'profd-events', '7', 'counters, system calls, tracepoints and probes'],
  ['agent', 'profd-agent', '7', 'a program\'s own events, allocations and locks'],
  ['python', 'profd-python', '7', 'Python\'s own functions'],
  ['node', 'profd-node', '7', 'JavaScript\'s own functions, in Node.js'],
  ['java', 'profd-java', '7', 'Java\'s own methods'],
  ['runtimes', 'profd-runtimes', '7', 'Mono, .NET and other compiled code'],
  ['service', 'profd-service', '8', 'profiling for every user, all the time, and for a fleet'],
  ['crashes', 'profd-crashes', '7', 'crash reports and the flight recorder'],
  ['limits', 'profd-limits', '7', 'how much profd takes, and what happens past that'],
  ['stream', 'profd-stream', '5', 'the format of profd\'s recordings'],
  ['viewing', 'profd-viewing', '7', 'flame graphs, live tables, comparisons and timelines'],
  ['annotate', 'profd-annotate', '1', 'the hot lines and instructions of a function'],
  ['other-tools', 'profd-other-tools', '7', 'pprof and folded files, and the options of perf'],
  ['symbols', 'profd-symbols', '7', 'how profd names frames'],
]
  custom_target(
    input: '../docs' / page[0] + '.md',
    output: page[1] + '.' + page[2],
    command: [man_page, '@INPUT@', page[1], page[2], page[3]],
    capture: true,
    install: true,
    install_dir: get_option('mandir') / 'man' + page[2],
  )
endforeach
