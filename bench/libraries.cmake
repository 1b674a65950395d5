# Defines the target `bench_libraries`. hiredis and HdrHistogram_c come from pkg-config where they are new enough.
# Otherwise pinned builds are fetched, and FETCHED_LIBRARIES lists the files to ship beside the binary.
find_package(OpenSSL 3 REQUIRED)
find_package(Threads REQUIRED)
find_package(PkgConfig QUIET)

add_library(bench_libraries INTERFACE)
target_link_libraries(bench_libraries INTERFACE OpenSSL::SSL Threads::Threads m)
set(FETCHED_LIBRARIES "")

macro(use_library name minimum package soname)
  if(PKG_CONFIG_FOUND)
    pkg_check_modules(${name} QUIET IMPORTED_TARGET ${name}>=${minimum})
  endif()
  if(${name}_FOUND)
    target_link_libraries(bench_libraries INTERFACE PkgConfig::${name})
  else()
    set(prefix ${CMAKE_BINARY_DIR}/fetched/${name})
    if(NOT EXISTS ${prefix}/lib/${soname})
      find_package(Python REQUIRED COMPONENTS Interpreter)
      execute_process(
        COMMAND ${Python_EXECUTABLE} -P ${PROJECT_SOURCE_DIR}/analysis/respmeter/conda.py ${prefix} ${package}
        COMMAND_ERROR_IS_FATAL ANY)
    endif()
    # Only this file is taken, so that no other fetched library can stand in for the system's.
    configure_file(${prefix}/lib/${soname} ${CMAKE_BINARY_DIR}/lib/${soname} COPYONLY)
    list(APPEND FETCHED_LIBRARIES ${CMAKE_BINARY_DIR}/lib/${soname})
    target_include_directories(bench_libraries SYSTEM INTERFACE ${prefix}/include)
    target_link_libraries(bench_libraries INTERFACE ${CMAKE_BINARY_DIR}/lib/${soname})
  endif()
endmacro()

use_library(hiredis 1.1 libhiredis=1.3.0 libhiredis.so.1)
use_library(hdr_histogram 0.11.8 hdrhistogram-c=0.11.9 libhdr_histogram.so.6)
