#include "weir_zones.h"

#include <cctz/time_zone.h>

struct weir_zone {
    cctz::time_zone zone;
};

weir_zone *weir_zone_open(const char *name) {
    cctz::time_zone zone;
    return cctz::load_time_zone(name, &zone) ? new weir_zone{zone} : nullptr;
}

void weir_zone_close(weir_zone *zone) { delete zone; }

int32_t weir_zone_offset(const weir_zone *zone, int64_t seconds) {
    return zone->zone.lookup(cctz::time_point<cctz::seconds>(cctz::seconds(seconds))).offset;
}
