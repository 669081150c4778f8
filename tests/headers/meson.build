# Each public header must compile alone, as strict C11 and as C++17; the build fails otherwise.

header_dependencies = {}
foreach header : portable_headers
  header_dependencies += {header: []}
endforeach
# HIP 5's own header for NVIDIA does not compile as C++ with CUDA 12, so the simulated one stands in there.
foreach header, vendor : {'cuda.h': cuda, 'hip.h': hip_platform == 'amd' ? hip : not_found}
  header_dependencies += {
    header: vendor.found() ? vendor.partial_dependency(compile_args: true)
                           : declare_dependency(include_directories: simulated_include),
  }
endforeach

extensions = has_cpp ? ['c', 'cpp'] : ['c']
foreach header, vendor : header_dependencies
  sources = []
  foreach extension : extensions
    sources += configure_file(input: 'alone.in', output: 'alone_@0@.@1@'.format(fs.stem(header), extension),
                              configuration: {'HEADER': header})
  endforeach
  static_library('alone-' + fs.stem(header), sources, c_args: '-U_GNU_SOURCE',
                 include_directories: public_include, dependencies: vendor)
endforeach
