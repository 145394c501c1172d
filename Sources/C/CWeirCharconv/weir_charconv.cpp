#include "weir_charconv.h"

#include <charconv>

size_t weir_format_double(double value, bool allows_exponent, void *text, size_t capacity) {
    char *const first = static_cast<char *>(text);
    const auto result = allows_exponent
                            ? std::to_chars(first, first + capacity, value)
                            : std::to_chars(first, first + capacity, value, std::chars_format::fixed);
    return result.ec == std::errc() ? result.ptr - first : 0;
}
