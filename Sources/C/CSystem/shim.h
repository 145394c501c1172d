#pragma once
#include <malloc.h>
#include <sys/file.h>
#include <sys/random.h>
#include <sys/statvfs.h>
