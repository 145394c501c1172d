#include "weir_toml.h"
