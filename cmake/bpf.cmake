# The program that `rigprof cuda` loads into the kernel. Only clang compiles it, whatever compiles the rest.
find_program(BPF_COMPILER clang)
if(NOT BPF_COMPILER)
  message(FATAL_ERROR "clang was not found. Install it, or run scripts/build, which does.")
endif()

set(folder ${CMAKE_SOURCE_DIR}/src/source/cuda)
add_custom_command(
  OUTPUT probes.bpf.o
  COMMAND ${BPF_COMPILER} -target bpf -O2 -g -Wall -Wextra -Wno-unused-parameter -DTARGET_${CMAKE_SYSTEM_PROCESSOR}
          -fdebug-prefix-map=${CMAKE_SOURCE_DIR}=. -I${CMAKE_SOURCE_DIR}/src -isystem ${bpf_INCLUDE_DIR}
          -isystem ${bpf_INCLUDE_DIR}/${CMAKE_LIBRARY_ARCHITECTURE} -c ${folder}/ebpf/probes.bpf.c -o probes.bpf.o
  DEPENDS ${folder}/ebpf/probes.bpf.c ${folder}/ebpf/events.h ${folder}/hooks.h src/model/cuda_kinds.h)
rigprof_embeds(src/source/cuda/ebpf/program.c ${CMAKE_BINARY_DIR}/probes.bpf.o)
