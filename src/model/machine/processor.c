#include "model/machine/processor.h"

static const struct field cpu_facts_fields[] = {
    { FIELD(cpu_facts, model), .label = "Model" },
    { FIELD(cpu_facts, vendor), .label = "Vendor" },
    { FIELD(cpu_facts, microarchitecture), .label = "Microarchitecture" },
    { FIELD(cpu_facts, family), .label = "Family", .unit = UNIT_ID, .help = "On Arm, the implementer." },
    { FIELD(cpu_facts, model_id), .label = "Model number", .unit = UNIT_ID,
      .help = "On Arm, the part number." },
    { FIELD(cpu_facts, stepping), .label = "Stepping", .unit = UNIT_ID },
    { FIELD(cpu_facts, sockets), .label = "Sockets" },
    { FIELD(cpu_facts, cores), .label = "Cores", .help = "Online physical cores, in all." },
    { FIELD(cpu_facts, cpus_online), .label = "CPUs online" },
    { FIELD(cpu_facts, cpus_offline), .label = "CPUs offline", .help = "Those that are present, but off." },
    { FIELD(cpu_facts, threads_per_core), .label = "Threads per core",
      .help = "The most that any core has online." },
    { FIELD(cpu_facts, numa_nodes), .label = "NUMA nodes" },
    { FIELD(cpu_facts, smt), .label = "SMT",
      .help = "The kernel's control: on, off, forceoff, notsupported or notimplemented." },
    { FIELD(cpu_facts, core_kinds), .label = "Kinds of core" },
    { FIELD(cpu_facts, isolated_cpus), .label = "Isolated CPUs" },
    { FIELD(cpu_facts, quota_cpus), .label = "Cgroup quota",
      .help = "In CPUs, for the cgroup that rigprof runs in." },
};
const struct schema cpu_facts_schema = SCHEMA(cpu_facts);

static const struct field cpu_place_fields[] = {
    { FIELD(cpu_place, cpu), .label = "CPU", .unit = UNIT_ID },
    { FIELD(cpu_place, socket), .label = "Socket", .unit = UNIT_ID },
    { FIELD(cpu_place, core), .label = "Core", .unit = UNIT_ID, .help = "The lowest CPU of the core." },
    { FIELD(cpu_place, numa_node), .label = "Node", .unit = UNIT_ID },
    { FIELD(cpu_place, kind), .label = "Kind" },
    { FIELD(cpu_place, l2_bytes), .label = "L2", .unit = UNIT_BYTES },
    { FIELD(cpu_place, l3_bytes), .label = "L3", .unit = UNIT_BYTES },
    { FIELD(cpu_place, l3_group), .label = "L3 group", .unit = UNIT_ID,
      .help = "The lowest CPU that shares the L3." },
};
const struct schema cpu_place_schema = SCHEMA(cpu_place);

static const struct field cache_kind_fields[] = {
    { FIELD(cache_kind, name), .label = "Cache" },
    { FIELD(cache_kind, size_bytes), .label = "Each", .unit = UNIT_BYTES },
    { FIELD(cache_kind, instances), .label = "Instances" },
    { FIELD(cache_kind, total_bytes), .label = "Total", .unit = UNIT_BYTES },
    { FIELD(cache_kind, ways), .label = "Ways" },
    { FIELD(cache_kind, line_bytes), .label = "Line", .unit = UNIT_BYTES },
    { FIELD(cache_kind, cpus), .label = "CPUs" },
};
const struct schema cache_kind_schema = SCHEMA(cache_kind);

static const struct field numa_node_fields[] = {
    { FIELD(numa_node, node), .label = "Node", .unit = UNIT_ID },
    { FIELD(numa_node, cpus), .label = "CPUs" },
    { FIELD(numa_node, total_bytes), .label = "Memory", .unit = UNIT_BYTES },
    { FIELD(numa_node, free_bytes), .label = "Free", .unit = UNIT_BYTES, .incidental = true },
    { FIELD(numa_node, distances), .label = "Distances", .help = "To each node, in order." },
};
const struct schema numa_node_schema = SCHEMA(numa_node);

static const struct field isa_facts_fields[] = {
    { FIELD(isa_facts, level), .label = "x86-64 level" },
    { FIELD(isa_facts, present), .label = "Has" },
    { FIELD(isa_facts, absent), .label = "Lacks" },
};
const struct schema isa_facts_schema = SCHEMA(isa_facts);

static const struct field power_facts_fields[] = {
    { FIELD(power_facts, driver), .label = "Frequency driver" },
    { FIELD(power_facts, governor), .label = "Governor" },
    { FIELD(power_facts, epp), .label = "Energy preference (EPP)" },
    { FIELD(power_facts, epb), .label = "Energy bias (EPB)",
      .help = "0 favours speed, and 15 saving power." },
    { FIELD(power_facts, tdp_watts), .label = "TDP", .unit = UNIT_WATTS, .help = "Of a socket." },
    { FIELD(power_facts, limit_watts), .label = "Power limit", .unit = UNIT_WATTS,
      .help = "The lowest long-term limit of a socket." },
    { FIELD(power_facts, idle_driver), .label = "Idle driver" },
    { FIELD(power_facts, idle_governor), .label = "Idle governor" },
    { FIELD(power_facts, throttle_events), .label = "Thermal throttle events", .incidental = true,
      .help = "The most that a core or socket has had since boot." },
};
const struct schema power_facts_schema = SCHEMA(power_facts);

static const struct field idle_state_fields[] = {
    { FIELD(idle_state, name), .label = "State" },
    { FIELD(idle_state, latency_s), .label = "Exit latency", .unit = UNIT_SECONDS },
    { FIELD(idle_state, residency_s), .label = "Worth it from", .unit = UNIT_SECONDS },
    { FIELD(idle_state, enabled_cpus), .label = "Enabled on" },
    { FIELD(idle_state, disabled_cpus), .label = "Disabled on" },
};
const struct schema idle_state_schema = SCHEMA(idle_state);

static const struct field frequency_facts_fields[] = {
    { FIELD(frequency_facts, turbo), .label = "Turbo" },
    { FIELD(frequency_facts, base_hz), .label = "Base", .unit = UNIT_HERTZ },
    { FIELD(frequency_facts, min_hz), .label = "Lowest", .unit = UNIT_HERTZ },
    { FIELD(frequency_facts, max_hz), .label = "Highest", .unit = UNIT_HERTZ },
    { FIELD(frequency_facts, limit_min_hz), .label = "Lower limit", .unit = UNIT_HERTZ },
    { FIELD(frequency_facts, limit_max_hz), .label = "Upper limit", .unit = UNIT_HERTZ,
      .help = "The highest that any CPU is allowed." },
};
const struct schema frequency_facts_schema = SCHEMA(frequency_facts);

static const struct field turbo_bucket_fields[] = {
    { FIELD(turbo_bucket, active_cores), .label = "Up to this many active cores" },
    { FIELD(turbo_bucket, max_hz), .label = "Highest frequency", .unit = UNIT_HERTZ },
};
const struct schema turbo_bucket_schema = SCHEMA(turbo_bucket);

static const struct field prefetcher_fields[] = {
    { FIELD(prefetcher, name), .label = "Prefetcher" },
    { FIELD(prefetcher, description), .label = "What it is" },
    { FIELD(prefetcher, enabled_cpus), .label = "Enabled on" },
    { FIELD(prefetcher, disabled_cpus), .label = "Disabled on" },
};
const struct schema prefetcher_schema = SCHEMA(prefetcher);

static const struct field uncore_domain_fields[] = {
    { FIELD(uncore_domain, name), .label = "Domain" },
    { FIELD(uncore_domain, socket), .label = "Socket", .unit = UNIT_ID },
    { FIELD(uncore_domain, min_hz), .label = "Lower limit", .unit = UNIT_HERTZ },
    { FIELD(uncore_domain, max_hz), .label = "Upper limit", .unit = UNIT_HERTZ },
    { FIELD(uncore_domain, initial_min_hz), .label = "Lower limit at boot", .unit = UNIT_HERTZ },
    { FIELD(uncore_domain, initial_max_hz), .label = "Upper limit at boot", .unit = UNIT_HERTZ },
    { FIELD(uncore_domain, current_hz), .label = "Now", .unit = UNIT_HERTZ, .incidental = true },
};
const struct schema uncore_domain_schema = SCHEMA(uncore_domain);

static const struct field elc_domain_fields[] = {
    { FIELD(elc_domain, name), .label = "Domain" },
    { FIELD(elc_domain, socket), .label = "Socket", .unit = UNIT_ID },
    { FIELD(elc_domain, mode), .label = "Mode" },
    { FIELD(elc_domain, floor_hz), .label = "Floor", .unit = UNIT_HERTZ },
    { FIELD(elc_domain, low_threshold_percent), .label = "Low threshold", .unit = UNIT_PERCENT },
    { FIELD(elc_domain, high_threshold_percent), .label = "High threshold", .unit = UNIT_PERCENT },
    { FIELD(elc_domain, high_threshold_enabled), .label = "High threshold on" },
};
const struct schema elc_domain_schema = SCHEMA(elc_domain);

static const struct field sst_socket_fields[] = {
    { FIELD(sst_socket, socket), .label = "Socket", .unit = UNIT_ID },
    { FIELD(sst_socket, level), .label = "Profile", .unit = UNIT_ID },
    { FIELD(sst_socket, max_level), .label = "Last profile", .unit = UNIT_ID },
    { FIELD(sst_socket, locked), .label = "Locked" },
    { FIELD(sst_socket, base_frequency), .label = "SST-BF on" },
    { FIELD(sst_socket, turbo_frequency), .label = "SST-TF on" },
};
const struct schema sst_socket_schema = SCHEMA(sst_socket);

static const struct field vulnerability_fields[] = {
    { FIELD(vulnerability, name), .label = "Name" },
    { FIELD(vulnerability, cves), .label = "CVE" },
    { FIELD(vulnerability, status), .label = "Status" },
};
const struct schema vulnerability_schema = SCHEMA(vulnerability);

static const struct field pmu_facts_fields[] = {
    { FIELD(pmu_facts, core_pmu), .label = "Hardware counters" },
    { FIELD(pmu_facts, devices), .label = "PMUs", .help = "Numbered instances are counted together." },
    { FIELD(pmu_facts, version), .label = "Version", .unit = UNIT_ID },
    { FIELD(pmu_facts, general_counters), .label = "General counters" },
    { FIELD(pmu_facts, fixed_counters), .label = "Fixed counters" },
    { FIELD(pmu_facts, paranoid), .label = "perf_event_paranoid" },
    { FIELD(pmu_facts, nmi_watchdog), .label = "NMI watchdog", .help = "It takes up a counter." },
};
const struct schema pmu_facts_schema = SCHEMA(pmu_facts);
