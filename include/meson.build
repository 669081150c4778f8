public_include = include_directories('.')

# These need no vendor header.
portable_headers = [
  'async.h', 'device.h', 'event.h', 'export.h', 'fork.h', 'log.h', 'memory.h', 'options.h', 'pool.h',
  'sluice.h', 'stats.h', 'status.h', 'stream.h', 'version.h',
]
foreach header : portable_headers + ['cuda.h', 'hip.h']
  install_headers('sluice' / header, subdir: 'sluice')
endforeach
