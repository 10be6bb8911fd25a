#include "model/machine/memory.h"

static const struct field memory_facts_fields[] = {
    { FIELD(memory_facts, total_bytes), .label = "Total", .unit = UNIT_BYTES },
    { FIELD(memory_facts, available_bytes), .label = "Available", .unit = UNIT_BYTES, .incidental = true },
    { FIELD(memory_facts, cached_bytes), .label = "Page cache", .unit = UNIT_BYTES, .incidental = true },
    { FIELD(memory_facts, swap_bytes), .label = "Swap", .unit = UNIT_BYTES },
    { FIELD(memory_facts, swappiness), .label = "Swappiness", .unit = UNIT_ID },
    { FIELD(memory_facts, huge_page_bytes), .label = "Huge page size", .unit = UNIT_BYTES },
    { FIELD(memory_facts, huge_pages), .label = "Huge pages" },
    { FIELD(memory_facts, hugetlb_bytes), .label = "In huge pages", .unit = UNIT_BYTES,
      .help = "Of every size." },
    { FIELD(memory_facts, thp), .label = "Transparent huge pages" },
    { FIELD(memory_facts, thp_defrag), .label = "THP defragmentation" },
    { FIELD(memory_facts, numa_balancing), .label = "NUMA balancing", .unit = UNIT_ID, .help = "0 is off." },
    { FIELD(memory_facts, cgroup_limit_bytes), .label = "Cgroup limit", .unit = UNIT_BYTES },
    { FIELD(memory_facts, installed_bytes), .label = "Installed", .unit = UNIT_BYTES,
      .help = "The sum of the DIMMs." },
    { FIELD(memory_facts, channels), .label = "Channels" },
    { FIELD(memory_facts, channels_in_use), .label = "Channels in use" },
};
const struct schema memory_facts_schema = SCHEMA(memory_facts);

static const struct field dimm_fields[] = {
    { FIELD(dimm, locator), .label = "Slot" },
    { FIELD(dimm, bank), .label = "Bank" },
    { FIELD(dimm, channel), .label = "Channel", .help = "As the slot's name tells it." },
    { FIELD(dimm, size_bytes), .label = "Size", .unit = UNIT_BYTES, .help = "0 for an empty slot." },
    { FIELD(dimm, type), .label = "Type" },
    { FIELD(dimm, rank), .label = "Ranks" },
    { FIELD(dimm, rated_transfers_per_s), .label = "Rated", .unit = UNIT_TRANSFERS },
    { FIELD(dimm, configured_transfers_per_s), .label = "Set to", .unit = UNIT_TRANSFERS },
    { FIELD(dimm, manufacturer), .label = "Maker" },
    { FIELD(dimm, part), .label = "Part" },
    { FIELD(dimm, serial), .label = "Serial number", .incidental = true },
};
const struct schema dimm_schema = SCHEMA(dimm);

static const struct field cxl_memory_fields[] = {
    { FIELD(cxl_memory, name), .label = "Device" },
    { FIELD(cxl_memory, ram_bytes), .label = "Volatile", .unit = UNIT_BYTES },
    { FIELD(cxl_memory, pmem_bytes), .label = "Persistent", .unit = UNIT_BYTES },
    { FIELD(cxl_memory, numa_node), .label = "Node", .unit = UNIT_ID },
    { FIELD(cxl_memory, firmware), .label = "Firmware" },
    { FIELD(cxl_memory, serial), .label = "Serial number", .incidental = true },
};
const struct schema cxl_memory_schema = SCHEMA(cxl_memory);
