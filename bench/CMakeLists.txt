file(GLOB_RECURSE sources CONFIGURE_DEPENDS src/*.c)

add_executable(respmeter-bench ${sources})
target_include_directories(respmeter-bench PRIVATE src)
target_link_libraries(respmeter-bench PRIVATE bench_libraries)

# The hot path crosses several small files.
include(CheckIPOSupported)
check_ipo_supported(RESULT inlines_across_files)
set_target_properties(respmeter-bench PROPERTIES INTERPROCEDURAL_OPTIMIZATION ${inlines_across_files})

if(RESPMETER_TESTS)
  add_subdirectory(tests)
endif()
