#include <string.h>

#include "agent/recorder/inject/launch.h"
#include "agent/recorder/inject/plist.h"
#include "common/base/file.h"
#include "common/base/text.h"

enum { LONGEST_PLIST = 16 << 20 };

char *vms_launch_bundle_executable(const char *folder)
{
    int length = (int)strlen(folder);
    while (length && folder[length - 1] == '/')
        length--;
    VMS_AUTO_FREE char *bundle = vms_format("%.*s", length, folder);
    VMS_AUTO_FREE char *plist_path = vms_format("%s/Contents/Info.plist", bundle);
    VMS_SCOPED(vms_buffer_deinit) struct vms_buffer plist = {0};
    struct vms_error ignored = {0};
    VMS_AUTO_FREE char *name = vms_read_file(plist_path, LONGEST_PLIST, &plist, &ignored)
                                   ? vms_plist_text(&plist, "CFBundleExecutable")
                                   : NULL;
    if (name && *name)
        return vms_format("%s/Contents/MacOS/%s", bundle, name);
    if (!vms_ends_with(bundle, ".app"))
        return NULL;
    const char *own_name = vms_basename(bundle);
    return vms_format("%s/Contents/MacOS/%.*s", bundle, (int)(strlen(own_name) - strlen(".app")), own_name);
}
