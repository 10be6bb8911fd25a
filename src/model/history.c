#include "model/history.h"

static const struct field gpu_bucket_fields[] = {
    { FIELD(gpu_bucket, index), .label = "GPU", .unit = UNIT_ID },
    { FIELD(gpu_bucket, id), .label = "Identity", .help = "Its UUID, or else its address." },
    { FIELD(gpu_bucket, utilization_percent), .label = "Use", .unit = UNIT_PERCENT },
    { FIELD(gpu_bucket, memory_bandwidth_percent), .label = "Memory busy", .unit = UNIT_PERCENT },
    { FIELD(gpu_bucket, memory_used_percent), .label = "Memory use", .unit = UNIT_PERCENT },
    { FIELD(gpu_bucket, memory_used_bytes), .label = "Memory used", .unit = UNIT_BYTES },
    { FIELD(gpu_bucket, power_watts), .label = "Power", .unit = UNIT_WATTS },
    { FIELD(gpu_bucket, temperature_celsius), .label = "Temperature", .unit = UNIT_CELSIUS },
    { FIELD(gpu_bucket, memory_temperature_celsius), .label = "Memory temperature", .unit = UNIT_CELSIUS },
    { FIELD(gpu_bucket, clock_hz), .label = "Clock", .unit = UNIT_HERTZ },
    { FIELD(gpu_bucket, memory_clock_hz), .label = "Memory clock", .unit = UNIT_HERTZ },
    { FIELD(gpu_bucket, pcie_receive_bytes_per_s), .label = "PCIe in", .unit = UNIT_BYTES_PER_S },
    { FIELD(gpu_bucket, pcie_transmit_bytes_per_s), .label = "PCIe out", .unit = UNIT_BYTES_PER_S },
    { FIELD(gpu_bucket, nvlink_receive_bytes_per_s), .label = "NVLink in", .unit = UNIT_BYTES_PER_S },
    { FIELD(gpu_bucket, nvlink_transmit_bytes_per_s), .label = "NVLink out", .unit = UNIT_BYTES_PER_S },
    { FIELD(gpu_bucket, encoder_percent), .label = "Encoder", .unit = UNIT_PERCENT },
    { FIELD(gpu_bucket, decoder_percent), .label = "Decoder", .unit = UNIT_PERCENT },
    { FIELD(gpu_bucket, fan_percent), .label = "Fan", .unit = UNIT_PERCENT },
    { FIELD(gpu_bucket, process_memory_bytes), .label = "Process memory", .unit = UNIT_BYTES },
    { FIELD(gpu_bucket, processes), .label = "Processes" },
    { FIELD(gpu_bucket, health_score), .label = "Health" },
    { FIELD(gpu_bucket, throttle_bits), .label = "Throttled", .unit = UNIT_ID,
      .help = "Every reason that was seen, rather than a mean." },
};
const struct schema gpu_bucket_schema = SCHEMA(gpu_bucket);

static const struct field host_bucket_fields[] = {
    { FIELD(host_bucket, cpu_busy_percent), .label = "CPU", .unit = UNIT_PERCENT },
    { FIELD(host_bucket, memory_used_percent), .label = "Host memory", .unit = UNIT_PERCENT },
    { FIELD(host_bucket, disk_read_bytes_per_s), .label = "Disk read", .unit = UNIT_BYTES_PER_S },
    { FIELD(host_bucket, disk_write_bytes_per_s), .label = "Disk write", .unit = UNIT_BYTES_PER_S },
    { FIELD(host_bucket, network_receive_bytes_per_s), .label = "Network in", .unit = UNIT_BYTES_PER_S },
    { FIELD(host_bucket, network_transmit_bytes_per_s), .label = "Network out", .unit = UNIT_BYTES_PER_S },
};
const struct schema host_bucket_schema = SCHEMA(host_bucket);
