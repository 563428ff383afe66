#include "common/net/selector.h"

#include <inttypes.h>

#include "common/base/memory.h"

bool vms_selector_check(const Vms__ProcessSelector *selector, struct vms_error *err)
{
    return (selector && selector->kind_case != VMS__PROCESS_SELECTOR__KIND__NOT_SET) ||
           vms_fail(err, VMS_ERR_SELECTOR_UNSUPPORTED, "select with --by-name or --by-pid, or update vmagent",
                    "the agent does not know this way of selecting a process");
}

char *vms_selector_describe(const Vms__ProcessSelector *selector)
{
    if (selector->kind_case == VMS__PROCESS_SELECTOR__KIND_BY_PID)
        return vms_format("pid %" PRIu64, selector->by_pid);
    return vms_format("\"%s\"", selector->by_name);
}
