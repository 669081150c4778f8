graph_runtimes = [
  static_library('graph-simulated', 'runtime.c', c_args: '-DRUNTIME=simulated_runtime', pic: true,
                 include_directories: [public_include, simulated_include]),
]
if can_build_kernels
  graph_runtimes += static_library('graph-nvidia', 'runtime.c', c_args: '-DRUNTIME=nvidia_runtime', pic: true,
                                   include_directories: public_include,
                                   dependencies: cuda.partial_dependency(compile_args: true, includes: true))
endif
graph_steps = shared_library('graph-steps',
  'kernels_simulated.c', 'steps.c',
  can_build_kernels ? kernels.process('kernels_nvidia.cu') : [],
  c_args: [
    '-DREAL_RUNTIME=' + (can_build_kernels ? '&nvidia_runtime' : 'NULL'),
    '-DREAL_KERNELS=' + (can_build_kernels ? '&nvidia_kernels' : 'NULL'),
  ],
  link_whole: graph_runtimes,
  link_language: can_build_kernels ? 'cpp' : 'c',
  dependencies: [rig, can_build_kernels ? cuda : []],
)

recording_gpus = ['simulated-cuda', 'cuda']
recording_worlds = ['host'] + recording_gpus

foreach name, worlds : {
  'budget': recording_worlds,
  'cache': recording_gpus,
  'copies': recording_worlds,
  'deferring': recording_worlds,
  'differences': recording_gpus,
  'discards': recording_gpus,
  'duals': recording_worlds,
  'fork': recording_worlds,
  'holding': recording_worlds,
  'kernels': recording_worlds,
  'libraries': recording_gpus,
  'memory': recording_worlds,
  'no_variable': recording_gpus,
  'other_device': ['simulated-cuda'],
  'own_graphs': recording_gpus + ['simulated-hip'],
  'process': recording_worlds,
  'refusals': ['host'] + simulated_worlds,
  'shortage': ['simulated-cuda'],
  'stress': recording_worlds,
  'threads': recording_worlds,
  'trap': recording_gpus,
  'waits': recording_worlds,
}
  program = executable('test_' + name, 'test_@0@.c'.format(name), name == 'shortage' ? rig_resources : [],
                       link_with: graph_steps, dependencies: rig)
  foreach world : worlds
    test('graph_' + name, program, args: world, kwargs: settings_in[world])
  endforeach
endforeach

program = executable('test_holdoff', 'test_holdoff.c',
                     '../../lib/record/holdoff.c', '../../lib/base/clock.c', '../../lib/base/process.c',
                     include_directories: private_include, link_with: graph_steps, dependencies: rig)
foreach world : recording_gpus
  test('graph_holdoff', program, args: world, kwargs: settings_in[world])
endforeach

if has_cpp
  program = executable('test_graph_owners', 'test_owners.cpp', link_with: graph_steps, dependencies: rig)
  foreach world : recording_gpus
    test('graph_owners', program, args: world, kwargs: settings_in[world])
  endforeach
endif
