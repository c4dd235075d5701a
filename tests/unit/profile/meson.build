unit_tests += files(
  'cgroup_labels.c',
  'mapped_ranges.c',
  'code_layers.c',
  'namesake_rows.c',
  'random_profiles.c',
  'recent_samples.c',
  'recording_output.c',
  'short_names.c',
  'typed_and_shown.c',
)
