// cctz, which reads the system's time zone database, behind a C interface.
#pragma once
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef struct weir_zone weir_zone;

// Null if there is no such zone.
weir_zone *weir_zone_open(const char *name);
void weir_zone_close(weir_zone *zone);

// How many seconds the zone's clocks are ahead of UTC at a Unix time.
int32_t weir_zone_offset(const weir_zone *zone, int64_t seconds);

#ifdef __cplusplus
}
#endif
