/* Records of what a machine is and runs. */
#pragma once

#include "model/record.h"

struct system_facts {
    struct opt_text vendor, product, version, serial;
    struct opt_text uuid, board_vendor, board, board_version;
    struct opt_text board_serial, chassis_vendor, chassis_type, chassis_serial;
    struct opt_text virtualization, container;
};
extern const struct schema system_facts_schema;

struct bios_facts {
    struct opt_text vendor, version, date;
};
extern const struct schema bios_facts_schema;

struct os_facts {
    struct opt_text release, kernel, architecture, boot_line;
    struct opt_text microcode, clock_source;
    struct opt_u64 uptime_s;
};
extern const struct schema os_facts_schema;

struct software_version {
    const char *name;
    struct opt_text version;
};
extern const struct schema software_version_schema;

/* A place for an expansion card. */
struct slot {
    const char *name;
    struct opt_text type;
    struct opt_bool in_use;
    struct opt_text address;
};
extern const struct schema slot_schema;

struct running_process {
    uint64_t pid;
    struct opt_text user;
    const char *name;
    struct opt_f64 cpu_percent;
    uint64_t rss_bytes;
    struct opt_text command;
};
extern const struct schema running_process_schema;

struct kernel_message {
    struct opt_f64 uptime_s;
    const char *level, *message;
};
extern const struct schema kernel_message_schema;
