cmake_minimum_required(VERSION 3.20)

file(STRINGS pyproject.toml version REGEX "^version = ")
string(REGEX MATCH "[0-9.]+" version "${version}")
project(respmeter VERSION ${version} LANGUAGES C)

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE RelWithDebInfo)
endif()
set(CMAKE_C_STANDARD 11)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${CMAKE_BINARY_DIR})
set(CMAKE_BUILD_RPATH_USE_ORIGIN ON)
set(CMAKE_INSTALL_RPATH "$ORIGIN/../lib/respmeter")
add_compile_definitions(_GNU_SOURCE RESPMETER_VERSION="${PROJECT_VERSION}")
add_compile_options(-Wall -Wextra -Wshadow -Wconversion)

option(RESPMETER_TESTS "Define the test programs" OFF)
option(RESPMETER_FUZZ "Instrument the test programs for libFuzzer; needs clang" OFF)
if(RESPMETER_TESTS)
  enable_testing()
endif()

include(bench/libraries.cmake)
add_subdirectory(bench)
if(NOT SKBUILD)
  add_subdirectory(scripts/benchmark)
  # The calibration and a test compile these themselves; they are here for the linter.
  add_library(preloads OBJECT EXCLUDE_FROM_ALL scripts/calibration/slowdown.c scripts/calibration/planted.c
              analysis/tests/support/clock_ahead.c)
endif()

if(SKBUILD)
  install(TARGETS respmeter-bench DESTINATION ${SKBUILD_SCRIPTS_DIR})
  install(TARGETS respmeter-fixed-seed DESTINATION ${SKBUILD_DATA_DIR}/lib/respmeter)
  install(DIRECTORY scenarios DESTINATION respmeter)
endif()
