# Each unit/*_test.c is a program; the other files there are shared by all of them.
find_library(cmocka_LIBRARY cmocka REQUIRED)

file(GLOB unit_tests CONFIGURE_DEPENDS unit/*_test.c)
file(GLOB unit_support CONFIGURE_DEPENDS unit/*.c)
list(FILTER unit_support EXCLUDE REGEX "_test\\.c$")

add_library(unit_support STATIC ${unit_support})
target_link_libraries(unit_support PUBLIC rigprof_core ${cmocka_LIBRARY})

add_custom_target(unit_tests)
foreach(source ${unit_tests})
  get_filename_component(name ${source} NAME_WE)
  add_executable(${name} ${source})
  target_link_libraries(${name} unit_support)
  add_dependencies(unit_tests ${name})
  add_test(NAME ${name} COMMAND ${name})
endforeach()

add_subdirectory(fuzz)

add_executable(sample_page system/sample_page.c)
target_link_libraries(sample_page unit_support)
add_executable(long_recording system/long_recording.c)
target_link_libraries(long_recording rigprof_core)
add_executable(monitor_stages system/monitor_stages.c)
target_link_libraries(monitor_stages rigprof_core)

# Each workloads/*.c is a program for the end-to-end tests to measure.
file(GLOB workloads CONFIGURE_DEPENDS workloads/*.c)
foreach(source ${workloads})
  get_filename_component(name ${source} NAME_WE)
  add_executable(workload_${name} ${source})
  target_link_libraries(workload_${name} Threads::Threads)
  set_target_properties(workload_${name} PROPERTIES OUTPUT_NAME ${name}
                                                    RUNTIME_OUTPUT_DIRECTORY ${CMAKE_BINARY_DIR}/workloads)
endforeach()
