cmocka = dependency('cmocka', required: get_option('tests'))
if not cmocka.found()
  subdir_done()
endif

subdir('simulated')
subdir('rig')
subdir('headers')

# A world is a backend and what is behind it; see rig/rig.h. Each is a suite: `meson test --suite cuda`.
simulated_worlds = ['simulated-cuda', 'simulated-hip']
gpu_worlds = simulated_worlds + ['cuda', 'hip']
all_worlds = ['host'] + gpu_worlds

test_args = [
  '-DDEFAULT_KIND=SLUICE_POOL_' + get_option('default_pool').to_upper(),
  '-DDEFAULT_SIZE=@0@'.format(get_option('default_pool_size')),
  '-DOPTIONS_PAGE="@0@"'.format(meson.project_source_root() / 'docs/options.md'),
]
test_settings = {
  'depends': [gpu_modules, simulated_modules],
  'timeout': 120,
  # Some tests ask for more memory than there is.
  'env': {
    'ASAN_OPTIONS': 'allocator_may_return_null=1',
    'TSAN_OPTIONS': 'allocator_may_return_null=1:halt_on_error=1',
    'UBSAN_OPTIONS': 'halt_on_error=1:print_stacktrace=1',
  },
}

foreach name, worlds : {
  'arguments': ['host'],
  'options': ['host'],
  'device': all_worlds,
  'stream': all_worlds,
  'pool': all_worlds,
  'ring': all_worlds,
  'lease': all_worlds,
  'waiting': all_worlds,
  'model': all_worlds,
  'contention': all_worlds,
  'process': all_worlds,
  'guest': gpu_worlds,
  'discovery': simulated_worlds,
  'vendor_calls': simulated_worlds,
}
  program = executable('test_' + name, 'test_@0@.c'.format(name), c_args: test_args, dependencies: rig)
  foreach world : worlds
    test(name, program, args: world, suite: world, kwargs: test_settings)
  endforeach
endforeach

program = executable('test_device_loss', 'test_device_loss.c', dependencies: rig)
foreach fault, worlds : {'trap': gpu_worlds, 'queries': simulated_worlds}
  foreach world : worlds
    foreach reclaim : ['reaper', 'callback', 'query']
      test('device_loss_@0@_@1@'.format(fault, reclaim), program,
           args: [world, fault, 'kind=lease reclaim=' + reclaim], suite: world, kwargs: test_settings)
    endforeach
  endforeach
endforeach

foreach vendor : ['cuda', 'hip']
  program = executable('test_typed_handles_' + vendor, 'test_typed_handles.c',
    c_args: '-DVENDOR_' + vendor.to_upper(),
    include_directories: simulated_include,
    dependencies: rig,
  )
  test('typed_handles', program, args: 'simulated-' + vendor, suite: 'simulated-' + vendor, kwargs: test_settings)
endforeach

# An outside program would need the sanitizer's flags too.
if get_option('b_sanitize') == 'none' and not get_option('b_coverage')
  test('packaging', find_program('check_packaging.sh'),
       args: [meson.project_source_root(), meson.project_build_root(), cc.cmd_array()],
       depends: [libsluice, libsluice_static, gpu_modules], suite: 'host')
endif
