#include "viewer/output/labels.h"

#include <inttypes.h>
#include <math.h>
#include <time.h>

#include "common/base/memory.h"
#include "common/base/text.h"

struct vms_label vms_id_label(uint64_t id)
{
    struct vms_label label = {"?"};
    if (id != VMS_UNKNOWN)
        snprintf(label.text, sizeof label.text, "%" PRIu64, id);
    return label;
}

struct vms_label vms_pid_label(uint64_t pid, const char *role)
{
    struct vms_label label;
    snprintf(label.text, sizeof label.text, "%.22s%spid %.10s", vms_or(role, ""), role && *role ? ", " : "",
             vms_id_label(pid).text);
    return label;
}

struct vms_label vms_address_label(uint64_t address)
{
    struct vms_label label = {"?"};
    if (address != VMS_UNKNOWN)
        snprintf(label.text, sizeof label.text, "0x%" PRIx64, address);
    return label;
}

struct vms_label vms_local_time_label(uint64_t ns, bool with_zone)
{
    struct vms_label label = {"?"};
    time_t seconds = (time_t)(ns / VMS_SECOND);
    struct tm parts;
    if (ns != VMS_UNKNOWN && localtime_r(&seconds, &parts))
        strftime(label.text, sizeof label.text, with_zone ? "%Y-%m-%d %H:%M:%S %Z" : "%Y-%m-%d %H:%M:%S", &parts);
    return label;
}

struct vms_label vms_quantity_label(uint64_t count, const char *noun)
{
    struct vms_label label;
    snprintf(label.text, sizeof label.text, "%.26s %.10s%.2s", vms_count_label(count).text, noun,
             vms_plural(count, noun));
    return label;
}

uint64_t vms_margin(double variance)
{
    return variance > 0 ? (uint64_t)ceil(VMS_MIN(1.96 * sqrt(variance), 0x1p62)) : 0;
}

struct vms_label vms_estimate_label(uint64_t bytes, double variance)
{
    struct vms_label label = vms_size_label(bytes);
    if (vms_margin(variance))
        snprintf(label.text, sizeof label.text, "~%.16s %s%.16s", vms_size_label(bytes).text, vms_glyph("±", "+-"),
                 vms_size_label(vms_margin(variance)).text);
    return label;
}

struct vms_label vms_marked_label(struct vms_label label, bool estimated)
{
    struct vms_label marked = label;
    if (estimated && !vms_text_equal(label.text, "?"))
        snprintf(marked.text, sizeof marked.text, "~%.*s", (int)sizeof marked.text - 2, label.text);
    return marked;
}

const char *vms_plural(uint64_t count, const char *noun)
{
    if (count == 1)
        return "";
    return vms_ends_with(noun, "s") ? "es" : "s";
}

const char *vms_choice_separator(size_t index, bool is_last)
{
    return !index ? "" : is_last ? " or " : ", ";
}

const char *vms_or(const char *text, const char *otherwise)
{
    return text && *text ? text : otherwise;
}

enum vms_style vms_category_style(Vms__Category category)
{
    static const enum vms_style styles[] = {VMS_PLAIN, VMS_BLUE,    VMS_GREEN, VMS_ORANGE,
                                            VMS_RED,   VMS_MAGENTA, VMS_CYAN,  VMS_DIM};
    return (size_t)category < VMS_COUNT(styles) ? styles[category] : VMS_PLAIN;
}
