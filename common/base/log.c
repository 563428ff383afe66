#include "common/base/log.h"

#include <stdarg.h>

#include "common/base/memory.h"
#include "common/base/text.h"
#include "common/base/units.h"

void vms_log(const char *format, ...)
{
    char text[4096];
    va_list args;
    va_start(args, format);
    int length = vsnprintf(text, sizeof text, format, args);
    va_end(args);

    VMS_SCOPED(vms_buffer_deinit) struct vms_buffer line = {0};
    vms_buffer_printf(&line, "%s ", vms_time_label(vms_wall_clock_ns()).text);
    vms_buffer_escaped(&line, text);
    vms_buffer_puts(&line, length >= (int)sizeof text ? "...\n" : "\n");
    fputs(vms_buffer_text(&line), stderr);
}
