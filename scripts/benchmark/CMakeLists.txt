add_library(benchmark-wire STATIC EXCLUDE_FROM_ALL wire.c)
target_include_directories(benchmark-wire PUBLIC ${PROJECT_SOURCE_DIR}/bench/src)
target_link_libraries(benchmark-wire PUBLIC bench_libraries)

add_executable(benchmark-server EXCLUDE_FROM_ALL server.c requests.c)
add_executable(benchmark-bare-loop EXCLUDE_FROM_ALL bare_loop.c)
target_link_libraries(benchmark-server PRIVATE benchmark-wire)
target_link_libraries(benchmark-bare-loop PRIVATE benchmark-wire)

# The yardstick is compiled as well as the generator is.
get_target_property(inlines_across_files respmeter-bench INTERPROCEDURAL_OPTIMIZATION)
set_target_properties(benchmark-wire benchmark-server benchmark-bare-loop
  PROPERTIES INTERPROCEDURAL_OPTIMIZATION ${inlines_across_files})

add_custom_target(benchmark-programs)
add_dependencies(benchmark-programs benchmark-server benchmark-bare-loop)
