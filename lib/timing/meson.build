library_sources += files(
  'collect.c',
  'goal.c',
  'own_stream.c',
  'queue_claims.c',
  'report_file.c',
  'ring_jobs.c',
  'ring_visits.c',
  'sampler.c',
  'samples.c',
  'stamp.c',
)
