// toml++ behind a C interface, so that no Swift module needs C++ interoperability.
#pragma once
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef enum __attribute__((enum_extensibility(closed))) {
    weir_toml_table,  // its members follow, and then weir_toml_end
    weir_toml_array,  // its elements follow, and then weir_toml_end
    weir_toml_end,
    weir_toml_string,
    weir_toml_integer,
    weir_toml_float,
    weir_toml_boolean,  // in `integer`
    weir_toml_date,
    weir_toml_error,  // the last event; `text` is the cause
} weir_toml_kind;

// The pointers hold only during the call that is handed the event.
typedef struct {
    weir_toml_kind kind;
    uint32_t line;
    const char *key;
    size_t key_length;
    const char *text;
    size_t text_length;
    int64_t integer;
    double real;
} weir_toml_event;

typedef void (*weir_toml_visitor)(weir_toml_event event, void *context);

// Walks the document depth first, starting with its root table. Never throws.
void weir_toml_parse(const char *text, size_t length, weir_toml_visitor visit, void *context);

#ifdef __cplusplus
}
#endif
