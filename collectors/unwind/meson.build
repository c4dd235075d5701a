collector_sources += files(
  'cfi_rule_x86_64.c',
  'cfi_step.c',
  'code_rule_x86_64.c',
  'frame_size_x86_64.c',
  'go_chain.c',
  'go_rule_x86_64.c',
  'instruction_x86_64.c',
  'prologue_x86_64.c',
  'registers_x86_64.c',
  'rule_table.c',
  'walk.c',
)
