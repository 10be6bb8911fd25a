/* Records of a machine's CPUs: their layout, abilities and settings. */
#pragma once

#include "model/record.h"

struct cpu_facts {
    struct opt_text model, vendor, microarchitecture;
    struct opt_u64 family, model_id, stepping, sockets;
    struct opt_u64 cores, cpus_online;
    struct opt_text cpus_offline;
    struct opt_u64 threads_per_core, numa_nodes;
    struct opt_text smt, core_kinds, isolated_cpus;
    struct opt_f64 quota_cpus;
};
extern const struct schema cpu_facts_schema;

/* An online CPU. */
struct cpu_place {
    uint64_t cpu;
    struct opt_u64 socket, core, numa_node;
    struct opt_text kind;
    struct opt_u64 l2_bytes, l3_bytes, l3_group;
};
extern const struct schema cpu_place_schema;

/* The caches of one level and size. */
struct cache_kind {
    const char *name;
    struct opt_u64 size_bytes, instances, total_bytes, ways;
    struct opt_u64 line_bytes;
    const char *cpus;
};
extern const struct schema cache_kind_schema;

struct numa_node {
    uint64_t node;
    struct opt_text cpus;
    struct opt_u64 total_bytes, free_bytes;
    struct opt_text distances;
};
extern const struct schema numa_node_schema;

struct isa_facts {
    struct opt_text level;
    struct texts present, absent;
};
extern const struct schema isa_facts_schema;

/* Where CPUs differ, a text names each value with its CPUs. */
struct power_facts {
    struct opt_text driver, governor, epp, epb;
    struct opt_f64 tdp_watts, limit_watts;
    struct opt_text idle_driver, idle_governor;
    struct opt_u64 throttle_events;
};
extern const struct schema power_facts_schema;

struct idle_state {
    const char *name;
    struct opt_f64 latency_s, residency_s;
    const char *enabled_cpus, *disabled_cpus;
};
extern const struct schema idle_state_schema;

struct frequency_facts {
    struct opt_bool turbo;
    struct opt_u64 base_hz, min_hz, max_hz, limit_min_hz;
    struct opt_u64 limit_max_hz;
};
extern const struct schema frequency_facts_schema;

struct turbo_bucket {
    uint64_t active_cores, max_hz;
};
extern const struct schema turbo_bucket_schema;

struct prefetcher {
    const char *name, *description, *enabled_cpus, *disabled_cpus;
};
extern const struct schema prefetcher_schema;

struct uncore_domain {
    const char *name;
    struct opt_u64 socket, min_hz, max_hz, initial_min_hz;
    struct opt_u64 initial_max_hz, current_hz;
};
extern const struct schema uncore_domain_schema;

/* Efficiency latency control. */
struct elc_domain {
    const char *name;
    struct opt_u64 socket;
    struct opt_text mode;
    struct opt_u64 floor_hz, low_threshold_percent, high_threshold_percent;
    struct opt_bool high_threshold_enabled;
};
extern const struct schema elc_domain_schema;

/* Speed Select. */
struct sst_socket {
    uint64_t socket;
    struct opt_u64 level, max_level;
    struct opt_bool locked, base_frequency, turbo_frequency;
};
extern const struct schema sst_socket_schema;

struct vulnerability {
    const char *name;
    struct opt_text cves, status;
};
extern const struct schema vulnerability_schema;

struct pmu_facts {
    struct opt_bool core_pmu;
    struct texts devices;
    struct opt_u64 version, general_counters, fixed_counters;
    struct opt_text paranoid;
    struct opt_bool nmi_watchdog;
};
extern const struct schema pmu_facts_schema;
