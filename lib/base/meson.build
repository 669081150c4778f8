base_sources = files(
  'clock.c',
  'fair_lock.c',
  'lock.c',
  'log.c',
  'process.c',
  'registry.c',
  'sized.c',
  'spin_lock.c',
  'status.c',
  'text.c',
  'thread.c',
  'thread_index.c',
  'version.c',
  'wakeup.c',
)
library_sources += base_sources
