/* Records of a machine's sensors and management controller. */
#pragma once

#include "model/record.h"

struct sensor {
    const char *chip, *name;
    struct opt_f64 value;
    struct opt_text unit;
    struct opt_f64 critical;
    struct opt_text state;
};
extern const struct schema sensor_schema;

struct chassis_facts {
    struct opt_bool power_on;
    struct opt_text restore_policy;
    struct opt_bool power_fault, power_overload, cooling_fault, drive_fault;
    struct opt_bool intrusion;
};
extern const struct schema chassis_facts_schema;

/* An entry of the controller's system event log. */
struct logged_event {
    uint64_t entry;
    struct opt_text time, sensor_type;
    struct opt_u64 sensor;
    struct opt_text event;
    struct opt_bool asserted;
};
extern const struct schema logged_event_schema;
