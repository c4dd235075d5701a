collector_dependencies += [dependency('libdeflate'), zstd]
collector_sources += files(
  'archive.c',
  'copy_budget.c',
  'debug_file.c',
  'dwarf_sections.c',
  'elf_file.c',
  'file_contents.c',
  'file_view.c',
  'go_table.c',
  'go_table_open.c',
  'image.c',
  'image_store.c',
  'mapped_file.c',
  'range_index.c',
  'safe_open.c',
  'suspects.c',
  'unwind_entries.c',
)
