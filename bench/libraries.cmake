# Defines the target `bench_libraries`. hiredis and HdrHistogram_c come from pkg-config where they are new enough.
# Otherwise pinned builds are fetched, and a wheel ships them beside the binary, with their licences.
option(RESPMETER_FETCH_LIBRARIES "Fetch hiredis and HdrHistogram_c even if the system has them" OFF)

find_package(OpenSSL 3 REQUIRED)
find_package(ZLIB REQUIRED)
find_package(Threads REQUIRED)
find_package(PkgConfig QUIET)

add_library(bench_libraries INTERFACE)
target_link_libraries(bench_libraries INTERFACE OpenSSL::SSL ZLIB::ZLIB Threads::Threads m)

# A package's licence stays where it was unpacked, which its record in the prefix names.
function(ship_library name package prefix soname)
  file(GLOB record ${prefix}/conda-meta/${package}-*.json)
  file(READ ${record} record)
  string(JSON unpacked GET "${record}" extracted_package_dir)
  install(FILES ${CMAKE_BINARY_DIR}/lib/${soname} DESTINATION ${SKBUILD_DATA_DIR}/lib/respmeter)
  install(DIRECTORY ${unpacked}/info/licenses/ DESTINATION ${SKBUILD_METADATA_DIR}/licenses/${name})
endfunction()

macro(use_library name minimum package pinned soname)
  if(PKG_CONFIG_FOUND AND NOT RESPMETER_FETCH_LIBRARIES)
    pkg_check_modules(${name} QUIET IMPORTED_TARGET ${name}>=${minimum})
  endif()
  if(${name}_FOUND)
    target_link_libraries(bench_libraries INTERFACE PkgConfig::${name})
  else()
    set(prefix ${CMAKE_BINARY_DIR}/fetched/${name})
    if(NOT EXISTS ${prefix}/lib/${soname})
      find_package(Python REQUIRED COMPONENTS Interpreter)
      execute_process(
        COMMAND ${Python_EXECUTABLE} -P ${PROJECT_SOURCE_DIR}/analysis/respmeter/conda.py ${prefix} ${package}=${pinned}
        COMMAND_ERROR_IS_FATAL ANY)
    endif()
    # Only this file is taken, so that no other fetched library can stand in for the system's.
    configure_file(${prefix}/lib/${soname} ${CMAKE_BINARY_DIR}/lib/${soname} COPYONLY)
    target_include_directories(bench_libraries SYSTEM INTERFACE ${prefix}/include)
    target_link_libraries(bench_libraries INTERFACE ${CMAKE_BINARY_DIR}/lib/${soname})
    if(SKBUILD)
      ship_library(${name} ${package} ${prefix} ${soname})
    endif()
  endif()
endmacro()

use_library(hiredis 1.1 libhiredis 1.3.0 libhiredis.so.1)
use_library(hdr_histogram 0.11.8 hdrhistogram-c 0.11.9 libhdr_histogram.so.6)
