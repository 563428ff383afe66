#include "common/base/units.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <strings.h>
#include <time.h>

#include "common/base/memory.h"

static const struct {
    const char *suffix;
    uint64_t ns;
} time_units[] = {
    {"ns", 1},
    {"us", 1000},
    {"ms", VMS_MILLISECOND},
    {"s", VMS_SECOND},
    {"m", 60 * VMS_SECOND},
    {"h", 3600 * VMS_SECOND},
    {"d", 86400 * VMS_SECOND},
};

uint64_t vms_add(uint64_t a, uint64_t b)
{
    uint64_t sum;
    return __builtin_add_overflow(a, b, &sum) ? VMS_UNKNOWN : sum;
}

uint64_t vms_add_known(uint64_t a, uint64_t b)
{
    if (a == VMS_UNKNOWN)
        return b;
    return b == VMS_UNKNOWN ? a : vms_add(a, b);
}

/* A decimal number as digits / scale, without floating point or the locale's separator. */
struct decimal {
    uint64_t digits, scale;
    const char *suffix;
};

static bool read_decimal(const char *text, struct decimal *number)
{
    *number = (struct decimal){.scale = 1};
    bool any = false, in_fraction = false;
    for (; (*text >= '0' && *text <= '9') || (*text == '.' && !in_fraction); text++) {
        if (*text == '.') {
            in_fraction = true;
            continue;
        }
        any = true;
        if (__builtin_mul_overflow(number->digits, 10, &number->digits) ||
            __builtin_add_overflow(number->digits, *text - '0', &number->digits) ||
            (in_fraction && __builtin_mul_overflow(number->scale, 10, &number->scale)))
            return false;
    }
    number->suffix = text + strspn(text, " ");
    return any;
}

static bool apply_unit(const struct decimal *number, uint64_t unit, uint64_t *value)
{
    __uint128_t result = (__uint128_t)number->digits * unit / number->scale;
    *value = (uint64_t)result;
    return result < VMS_UNKNOWN;
}

static uint64_t size_unit(const char *suffix)
{
    if (!*suffix || !strcasecmp(suffix, "b"))
        return 1;
    static const char prefixes[] = "kmgtp";
    const char *prefix = strchr(prefixes, *suffix | 0x20);
    if (!prefix || (suffix[1] && strcasecmp(suffix + 1, "b") != 0 && strcasecmp(suffix + 1, "ib") != 0))
        return 0;
    return UINT64_C(1) << (10 * (prefix - prefixes + 1));
}

bool vms_parse_size(const char *text, uint64_t *bytes, struct vms_error *err)
{
    struct decimal number;
    if (read_decimal(text, &number) && size_unit(number.suffix) && apply_unit(&number, size_unit(number.suffix), bytes))
        return true;
    return vms_fail(err, VMS_ERR_USAGE, "write sizes as 512, 64K, 1.5MiB or 2gb", "\"%s\" is not a size", text);
}

bool vms_parse_duration(const char *text, uint64_t *ns, struct vms_error *err)
{
    struct decimal number;
    if (read_decimal(text, &number))
        for (size_t i = 0; i < VMS_COUNT(time_units); i++)
            if (!strcasecmp(number.suffix, time_units[i].suffix) && apply_unit(&number, time_units[i].ns, ns))
                return true;
    return vms_fail(err, VMS_ERR_USAGE, "write times as 500ms, 2s, 5m, 12h or 30d", "\"%s\" is not a time", text);
}

static const struct vms_label unknown = {"?"};

static uint64_t tenths_of(uint64_t value, uint64_t unit)
{
    return (uint64_t)(((__uint128_t)value * 10 + unit / 2) / unit);
}

struct vms_label vms_size_label(uint64_t bytes)
{
    struct vms_label label = unknown;
    if (bytes < 1024) {
        snprintf(label.text, sizeof label.text, "%" PRIu64 " B", bytes);
    } else if (bytes != VMS_UNKNOWN) {
        int power = 1;
        while (tenths_of(bytes, UINT64_C(1) << (10 * power)) >= 10240)
            power++;
        uint64_t tenths = tenths_of(bytes, UINT64_C(1) << (10 * power));
        snprintf(label.text, sizeof label.text, "%" PRIu64 ".%" PRIu64 " %ciB", tenths / 10, tenths % 10,
                 "KMGTPE"[power - 1]);
    }
    return label;
}

struct vms_label vms_count_label(uint64_t count)
{
    if (count == VMS_UNKNOWN)
        return unknown;
    struct vms_label label = {{0}};
    char digits[24], *out = label.text;
    int length = snprintf(digits, sizeof digits, "%" PRIu64, count);
    for (int i = 0; i < length; i++) {
        if (i && (length - i) % 3 == 0)
            *out++ = ',';
        *out++ = digits[i];
    }
    return label;
}

struct vms_label vms_duration_label(uint64_t ns)
{
    struct vms_label label = unknown;
    if (ns == VMS_UNKNOWN)
        return label;
    size_t unit = VMS_COUNT(time_units) - 1;
    while (unit && ns < time_units[unit].ns)
        unit--;
    uint64_t tenths = tenths_of(ns, time_units[unit].ns);
    if (tenths < 100 && tenths % 10)
        snprintf(label.text, sizeof label.text, "%u.%u%s", (unsigned)(tenths / 10), (unsigned)(tenths % 10),
                 time_units[unit].suffix);
    else
        snprintf(label.text, sizeof label.text, "%" PRIu64 "%s", (tenths + 5) / 10, time_units[unit].suffix);
    return label;
}

struct vms_label vms_time_label(uint64_t ns)
{
    struct vms_label label = unknown;
    time_t seconds = (time_t)(ns / VMS_SECOND);
    struct tm parts;
    if (ns == VMS_UNKNOWN || !gmtime_r(&seconds, &parts))
        return label;
    size_t length = strftime(label.text, sizeof label.text, "%Y-%m-%dT%H:%M:%S", &parts);
    snprintf(label.text + length, sizeof label.text - length, ".%03uZ", (unsigned)(ns % VMS_SECOND / VMS_MILLISECOND));
    return label;
}

static uint64_t read_clock(clockid_t clock)
{
    struct timespec now = {0};
    clock_gettime(clock, &now);
    return (uint64_t)now.tv_sec * VMS_SECOND + (uint64_t)now.tv_nsec;
}

uint64_t vms_wall_clock_ns(void)
{
    return read_clock(CLOCK_REALTIME);
}

uint64_t vms_cpu_time_ns(void)
{
    struct timespec time = {0};
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
    return (uint64_t)time.tv_sec * VMS_SECOND + (uint64_t)time.tv_nsec;
}

uint64_t vms_monotonic_ns(void)
{
    return read_clock(CLOCK_MONOTONIC);
}

void vms_sleep_ns(uint64_t ns)
{
    struct timespec left = {(time_t)(ns / VMS_SECOND), (long)(ns % VMS_SECOND)};
    while (nanosleep(&left, &left) != 0 && errno == EINTR) {
    }
}
