python = import('python').find_installation(pure: false)

python.install_sources(
  'sluice/__init__.py', 'sluice/_acquisition.py', 'sluice/_asyncio.py', 'sluice/_core.pyi', 'sluice/_errors.py',
  'sluice/_pool.py', 'sluice/_stats.py', 'sluice/py.typed',
  subdir: 'sluice',
)
python.install_sources(
  'sluice/torch/__init__.py', 'sluice/torch/_block.py', 'sluice/torch/_graphed.py', 'sluice/torch/_job.py',
  'sluice/torch/_loop.py', 'sluice/torch/_memory.py', 'sluice/torch/_streams.py', 'sluice/torch/_task_scope.py',
  subdir: 'sluice/torch',
)

# pip hides what a build says, so the package says it again when it is imported.
lacks_cuda = get_option('cuda').auto() and not cuda.found()
if lacks_cuda
  warning('The package will have NO CUDA BACKEND: neither a toolkit nor NVIDIA\'s wheels were found.')
endif

python.extension_module('_core',
  'core/arguments.c', 'core/environment.c', 'core/graph.c', 'core/lifetime.c', 'core/logs.c', 'core/module.c',
  'core/ordering.c', 'core/outcome.c', 'core/pool.c', 'core/reports.c', 'core/request.c', 'core/stream.c',
  'core/waiting.c',
  c_args: '-DLACKS_CUDA=@0@'.format(lacks_cuda.to_int()),
  # Python's slots hold functions as void pointers.
  override_options: ['warning_level=2'],
  link_args: '-Wl,--exclude-libs,ALL',
  dependencies: [sluice_static, python.dependency(include_type: 'system')],
  install: true,
  install_tag: 'python-runtime',
  subdir: 'sluice',
)
