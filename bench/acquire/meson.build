cpp = meson.get_compiler('cpp')
python = find_program('python3', required: false)

# Prints a Python package's folder and version, without importing it.
locate = '''
import importlib.metadata, importlib.util, sys
print(importlib.util.find_spec(sys.argv[1]).submodule_search_locations[0])
print(importlib.metadata.version(sys.argv[-1]))
'''
packages = {}
foreach package : python.found() ? [['librmm', 'librmm-cu13'], ['rapids_logger'], ['torch']] : []
  found = run_command(python, '-c', locate, package, check: false)
  if found.returncode() == 0
    packages += {package[0]: found.stdout().strip().split('\n')}
  endif
endforeach

peers = []
peer_args = []
peer_lib_dirs = []

if 'librmm' in packages and 'rapids_logger' in packages
  rmm_dir = packages['librmm'][0]
  logger_dir = packages['rapids_logger'][0]
  peer_args += '-DRMM_VERSION_TEXT="@0@"'.format(packages['librmm'][1])
  peer_lib_dirs += [rmm_dir / 'lib64', logger_dir / 'lib64']
  peers += static_library('peer-rmm', 'peer_rmm.cpp',
    cpp_args: ['-isystem' + rmm_dir / 'include', '-isystem' + rmm_dir / 'include/rapids'],
    dependencies: [
      bench_common,
      cpp.find_library('rmm', dirs: rmm_dir / 'lib64'),
      cpp.find_library('rapids_logger', dirs: logger_dir / 'lib64'),
    ],
    override_options: ['cpp_std=c++20'],
  )
endif

if 'torch' in packages and fs.exists(packages['torch'][0] / 'lib/libc10_cuda.so')
  torch_dir = packages['torch'][0]
  peer_args += '-DTORCH_VERSION_TEXT="@0@"'.format(packages['torch'][1])
  peer_lib_dirs += torch_dir / 'lib'
  peers += static_library('peer-torch', 'peer_torch.cpp',
    cpp_args: ['-isystem' + torch_dir / 'include'],
    dependencies: [
      bench_common,
      cpp.find_library('c10_cuda', dirs: torch_dir / 'lib'),
      cpp.find_library('c10', dirs: torch_dir / 'lib'),
    ],
    override_options: ['cpp_std=c++20'],
  )
endif

acquire_bench = executable('acquire',
  'costs.c', 'floors.c', 'main.c', 'pools.c', 'properties.c', 'shim.cpp', empty_kernel,
  c_args: peer_args,
  link_with: peers,
  # An RPATH, unlike a RUNPATH, also finds the libraries that the peers need.
  link_args: '-Wl,--disable-new-dtags',
  build_rpath: ':'.join(peer_lib_dirs),
  dependencies: [bench_common, google_benchmark],
)
benchmark('acquire', acquire_bench, depends: gpu_modules, timeout: 0)

summary({'RMM': 'librmm' in packages, 'PyTorch': 'torch' in packages}, section: 'Benchmark peers', bool_yn: true)
