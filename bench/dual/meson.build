benchmark('dual_sync', executable('sync', 'sync.c', dependencies: bench_common), depends: gpu_modules, timeout: 0)

# Before compute capability 6.0 there is no atomic sum of doubles.
by_hand = kernels.process('solver_by_hand.cu', extra_args: '-arch=compute_75')
benchmark('solver', executable('solver', 'solver.c', by_hand, link_language: 'cpp', dependencies: bench_common),
          depends: gpu_modules, timeout: 0)
