# Each *_fuzz.c is a libFuzzer target; scripts/fuzz runs them. Other builds only compile them, so that they
# cannot go stale.
option(RIGPROF_FUZZ "Link the fuzzers, which takes Clang" OFF)

file(GLOB fuzzers CONFIGURE_DEPENDS *_fuzz.c)

if(NOT RIGPROF_FUZZ)
  add_library(fuzzers OBJECT ${fuzzers})
  target_link_libraries(fuzzers rigprof_core)
  return()
endif()

target_compile_options(rigprof_core PUBLIC -fsanitize=fuzzer-no-link)
add_custom_target(fuzzers)
foreach(source ${fuzzers})
  get_filename_component(name ${source} NAME_WE)
  add_executable(${name} ${source} ../unit/fake_root.c)
  target_link_libraries(${name} rigprof_core -fsanitize=fuzzer)
  add_dependencies(fuzzers ${name})
endforeach()
