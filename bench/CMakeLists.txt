file(GLOB_RECURSE sources CONFIGURE_DEPENDS src/*.c)

add_executable(respmeter-bench ${sources})
target_include_directories(respmeter-bench PRIVATE src)
target_link_libraries(respmeter-bench PRIVATE bench_libraries)

add_library(respmeter-fixed-seed MODULE preload/fixed_seed.c)
target_link_libraries(respmeter-fixed-seed PRIVATE ${CMAKE_DL_LIBS})
set_target_properties(respmeter-fixed-seed PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${CMAKE_BINARY_DIR})
add_dependencies(respmeter-bench respmeter-fixed-seed)

# The hot path crosses several small files.
include(CheckIPOSupported)
check_ipo_supported(RESULT inlines_across_files)
set_target_properties(respmeter-bench PROPERTIES INTERPROCEDURAL_OPTIMIZATION ${inlines_across_files})

if(RESPMETER_TESTS)
  add_subdirectory(tests)
endif()
