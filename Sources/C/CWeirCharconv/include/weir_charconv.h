// std::to_chars behind a C interface. Swift's own formatting allocates for each long number.
#pragma once
#include <stdbool.h>
#include <stddef.h>

#ifdef __cplusplus
extern "C" {
#endif

// Writes the shortest text that reads back as `value`, and returns its length, or 0 if it does not fit.
size_t weir_format_double(double value, bool allows_exponent, void *text, size_t capacity);

#ifdef __cplusplus
}
#endif
