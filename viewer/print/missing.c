#include "viewer/print/missing.h"

#include <string.h>

#include "common/base/text.h"
#include "viewer/output/labels.h"
#include "viewer/output/terminal.h"

enum { BRIEF_ALREADY = 68 }; /* characters of a note, which may give the reason too */

void vms_print_missing(Vms__Missing *const *missing, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        vms_print_field(VMS_YELLOW, "Missing", "%s: %s", vms_or(missing[i]->what, "?"),
                        vms_or(missing[i]->why, "no reason given"));
        if (vms_or(missing[i]->hint, NULL))
            vms_print_field(VMS_DIM, "  hint", "%s", missing[i]->hint);
    }
}

static void summarise_symbols(const Vms__Missing *missing, const struct vms_caveats *caveats)
{
    if (!caveats->nameless_count) {
        vms_print_field(VMS_DIM, "Missing", "symbols: only of code that matters little here; `top` lists it");
        return;
    }
    VMS_SCOPED(vms_buffer_deinit) struct vms_buffer why = {0};
    for (size_t i = 0; i < caveats->nameless_count; i++)
        vms_buffer_printf(&why, "%s%s", i ? ", " : "mainly of ", vms_basename(caveats->nameless_images[i]));
    vms_buffer_puts(&why, "; `top` says why");
    Vms__Missing brief = *missing;
    brief.why = vms_buffer_text(&why);
    vms_print_missing((Vms__Missing *[]){&brief}, 1);
}

void vms_print_caveats(const struct vms_caveats *caveats)
{
    bool was_summarised = false;
    VMS_EACH(missing, &caveats->missing) {
        bool is_brief = caveats->nameless_count && strlen(vms_or((*missing)->why, "")) <= BRIEF_ALREADY;
        if (is_brief || !vms_text_equal((*missing)->what, "symbols")) {
            vms_print_missing(missing, 1);
        } else if (!was_summarised) {
            summarise_symbols(*missing, caveats);
            was_summarised = true;
        }
    }
}
