#include "weir_toml.h"

// The parser comes from the shared library: compiling it here would take longer than all of Config.
#define TOML_HEADER_ONLY 0
#define TOML_SHARED_LIB 1
#define TOML_ENABLE_FORMATTERS 0
#include <toml++/toml.h>

namespace {

struct Walker {
    weir_toml_visitor visit;
    void *context;

    void emit(weir_toml_kind kind, uint32_t line, std::string_view key = {}, std::string_view text = {},
              int64_t integer = 0, double real = 0) const {
        visit({kind, line, key.data(), key.size(), text.data(), text.size(), integer, real}, context);
    }

    void walk(std::string_view key, const toml::node &node) const {
        const uint32_t line = node.source().begin.line;
        if (const auto *table = node.as_table()) {
            emit(weir_toml_table, line, key);
            for (const auto &[name, member] : *table) walk(name.str(), member);
            emit(weir_toml_end, line);
        } else if (const auto *array = node.as_array()) {
            emit(weir_toml_array, line, key);
            for (const auto &element : *array) walk({}, element);
            emit(weir_toml_end, line);
        } else if (const auto *string = node.as_string()) {
            emit(weir_toml_string, line, key, string->get());
        } else if (const auto *integer = node.as_integer()) {
            emit(weir_toml_integer, line, key, {}, integer->get());
        } else if (const auto *real = node.as_floating_point()) {
            emit(weir_toml_float, line, key, {}, 0, real->get());
        } else if (const auto *boolean = node.as_boolean()) {
            emit(weir_toml_boolean, line, key, {}, boolean->get());
        } else {
            emit(weir_toml_date, line, key);
        }
    }
};

}  // namespace

void weir_toml_parse(const char *text, size_t length, weir_toml_visitor visit, void *context) {
    const Walker walker{visit, context};
    try {
        walker.walk({}, toml::parse(std::string_view(text, length)));
    } catch (const toml::parse_error &error) {
        walker.emit(weir_toml_error, error.source().begin.line, {}, error.description());
    } catch (const std::exception &error) {
        walker.emit(weir_toml_error, 0, {}, error.what());
    }
}
