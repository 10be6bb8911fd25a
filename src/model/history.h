/* Records of the monitor's history. They outlast reboots, so they are stamped with the wall clock. From its
 * first number on, a bucket's members are the series that are kept, each the mean of the snapshots' value of
 * that key. */
#pragma once

#include "model/record.h"

struct gpu_bucket {
    uint64_t index;
    const char *id;
    struct opt_f64 utilization_percent, memory_bandwidth_percent, memory_used_percent;
    struct opt_f64 memory_used_bytes, power_watts, temperature_celsius;
    struct opt_f64 memory_temperature_celsius, clock_hz, memory_clock_hz;
    struct opt_f64 pcie_receive_bytes_per_s, pcie_transmit_bytes_per_s, nvlink_receive_bytes_per_s;
    struct opt_f64 nvlink_transmit_bytes_per_s, encoder_percent, decoder_percent;
    struct opt_f64 fan_percent, process_memory_bytes, processes;
    struct opt_f64 health_score, throttle_bits;
};
extern const struct schema gpu_bucket_schema;

struct host_bucket {
    struct opt_f64 cpu_busy_percent, memory_used_percent, disk_read_bytes_per_s;
    struct opt_f64 disk_write_bytes_per_s, network_receive_bytes_per_s, network_transmit_bytes_per_s;
};
extern const struct schema host_bucket_schema;

/* A segment's request names this as its source. */
#define HISTORY_SOURCE "history"
