stacks_sources += files(
  'cfi_rule.c',
  'code_rule.c',
  'go_references.c',
  'go_rule.c',
  'instruction.c',
  'prologue.c',
  'python_code.c',
  'ready_to_run.c',
  'registers.c',
  'root.c',
  'stopped_thread.c',
  'stubs.c',
)
