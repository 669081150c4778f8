synthetic = static_library('synthetic', kernels.process('synthetic.cu'), link_language: 'cpp')

hand_over_bench = executable('hand_over', 'hand_over.c', link_with: synthetic, link_language: 'cpp',
                             dependencies: bench_common)
benchmark('hand_over', hand_over_bench, depends: gpu_modules, timeout: 0)

cublas = cc.find_library('cublasLt', dirs: cuda_lib_dirs, required: get_option('bench'))
if cublas.found()
  service_bench = executable('service',
    'disturb.c', 'main.c', 'policy.c', 'settings.c', 'trial.c', kernels.process('network.cu'),
    link_with: synthetic,
    link_language: 'cpp',
    dependencies: [bench_common, flags, cublas],
  )
  benchmark('service', service_bench, depends: gpu_modules, timeout: 0)
endif
