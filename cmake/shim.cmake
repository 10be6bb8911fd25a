# The library that `rigprof cuda` preloads. It runs inside other programs, so it is never sanitized.
file(GLOB shim_sources CONFIGURE_DEPENDS shim/*.c)
add_library(rigprof_shim MODULE ${shim_sources})
target_include_directories(rigprof_shim PRIVATE src)
target_compile_options(rigprof_shim PRIVATE -fvisibility=hidden -fno-sanitize=all -fno-stack-protector -fno-plt
                                            -fno-optimize-sibling-calls)
target_link_options(rigprof_shim PRIVATE -fno-sanitize=all -s -Wl,--as-needed,-Bsymbolic,-z,defs,-z,relro,-z,now)
target_link_libraries(rigprof_shim PRIVATE Threads::Threads ${CMAKE_DL_LIBS})
set_target_properties(rigprof_shim PROPERTIES PREFIX "" OUTPUT_NAME shim)

add_dependencies(rigprof_core rigprof_shim)
rigprof_embeds(src/source/cuda/preload/shim_file.c ${CMAKE_BINARY_DIR}/shim.so)
