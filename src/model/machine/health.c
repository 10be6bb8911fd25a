#include "model/machine/health.h"

static const struct field sensor_fields[] = {
    { FIELD(sensor, chip), .label = "Chip" },
    { FIELD(sensor, name), .label = "Sensor" },
    { FIELD(sensor, value), .label = "Reading", .incidental = true },
    { FIELD(sensor, unit), .label = "Unit" },
    { FIELD(sensor, critical), .label = "Critical at" },
    { FIELD(sensor, state), .label = "State" },
};
const struct schema sensor_schema = SCHEMA(sensor);

static const struct field chassis_facts_fields[] = {
    { FIELD(chassis_facts, power_on), .label = "Power on" },
    { FIELD(chassis_facts, restore_policy), .label = "After a power cut" },
    { FIELD(chassis_facts, power_fault), .label = "Power fault" },
    { FIELD(chassis_facts, power_overload), .label = "Power overload" },
    { FIELD(chassis_facts, cooling_fault), .label = "Cooling fault" },
    { FIELD(chassis_facts, drive_fault), .label = "Drive fault" },
    { FIELD(chassis_facts, intrusion), .label = "Intrusion" },
};
const struct schema chassis_facts_schema = SCHEMA(chassis_facts);

static const struct field logged_event_fields[] = {
    { FIELD(logged_event, entry), .label = "Entry", .unit = UNIT_ID },
    { FIELD(logged_event, time), .label = "Time" },
    { FIELD(logged_event, sensor_type), .label = "Sensor type" },
    { FIELD(logged_event, sensor), .label = "Sensor", .unit = UNIT_ID },
    { FIELD(logged_event, event), .label = "Event" },
    { FIELD(logged_event, asserted), .label = "Asserted" },
};
const struct schema logged_event_schema = SCHEMA(logged_event);
