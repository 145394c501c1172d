#pragma once
#include <isa-l/crc.h>
#include <isa-l/igzip_lib.h>

// The macro is an expression, which Swift does not import.
static const long weir_level_one_bytes = ISAL_DEF_LVL1_DEFAULT;
