library_sources += files(
  'backlog.c',
  'executable.c',
  'graph_cache.c',
  'holdoff.c',
  'launcher.c',
  'postponed.c',
  'record.c',
  'recorder.c',
  'table.c',
)
