examples = {
  'service': executable('service', 'service.c', dependencies: [sluice, threads]),
  'event_loop': executable('event_loop', 'event_loop.c', dependencies: sluice),
}
# These take their pool from the environment alone.
plain_examples = {
  'cg': executable('cg', 'cg.c', dependencies: [sluice, threads]),
  'classify': executable('classify', 'classify.c', dependencies: sluice),
  'kernels': executable('kernels', 'kernels.c', dependencies: sluice),
}
# These need another library. The tests in tests/python drive them.
foreach name, needed : {
  'http_service': dependency('libmicrohttpd', version: '>=0.9.74', required: false),
  'ranks': dependency('mpi-c', 'ompi-c', 'mpich', method: 'pkg-config', include_type: 'system', required: false),
}
  if needed.found()
    executable(name, name + '.c', dependencies: [sluice, threads, needed])
  endif
endforeach
if can_build_kernels
  cuda_kernels = executable('cuda_kernels', kernels.process('cuda_kernels.cu'),
                            link_language: 'cpp', dependencies: [sluice, cuda])
endif

# Each example checks its own results, so it is a test too.
foreach kind : ['ring', 'lease']
  options = 'kind=@0@, size=4'.format(kind)
  foreach name, example : examples
    test('example_@0@_@1@'.format(name, kind), example, args: options, depends: gpu_modules, suite: 'examples')
  endforeach
  foreach name, example : plain_examples
    test('example_@0@_@1@'.format(name, kind), example, env: {'SLUICE_POOL_KIND': kind}, depends: gpu_modules,
         suite: 'examples')
  endforeach
  if can_build_kernels
    test('example_cuda_kernels_' + kind, cuda_kernels, args: options, depends: gpu_modules, suite: 'examples')
  endif
endforeach

# AMD's GPUs cannot record, so they are hidden. That leaves NVIDIA's, or else the host.
foreach name, example : plain_examples
  test('example_@0@_graph'.format(name), example, depends: gpu_modules, suite: 'examples',
       env: {'HIP_VISIBLE_DEVICES': '-1', 'SLUICE_POOL_KIND': 'lease', 'SLUICE_POOL_SUBMIT': 'graph'})
endforeach
