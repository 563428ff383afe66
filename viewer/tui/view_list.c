/* The one list of views. */
#include "viewer/tui/view_list.h"

#include "viewer/tui/app/app.h"

/* A tab's views, in the order of their numbers. */
#define NUMBERED_VIEWS(ROW) \
    ROW(vms_overview_view)  \
    ROW(vms_timeline_view)  \
    ROW(vms_regions_view)   \
    ROW(vms_atlas_view)     \
    ROW(vms_frames_view)    \
    ROW(vms_address_view)

#define DECLARE(view) extern const struct vms_view view;
#define ADDRESS(view) &(view),

NUMBERED_VIEWS(DECLARE)
extern const struct vms_view vms_processes_view, vms_stored_view, vms_live_view;

static const struct vms_view *const numbered[] = {NUMBERED_VIEWS(ADDRESS)};
static const struct vms_view *const at_home[] = {&vms_processes_view, &vms_stored_view, NULL};
_Static_assert(VMS_COUNT(numbered) <= 9, "a view is chosen by one digit");

const struct vms_view_list vms_views = {
    .numbered = numbered,
    .count = VMS_COUNT(numbered),
    .at_home = at_home,
    .for_watches = &vms_timeline_view,
    .for_traces = &vms_live_view,
};

static void go_home(const struct vms_context *context)
{
    vms_home_show(context->app, context->choice ? &vms_stored_view : &vms_processes_view);
}

const struct vms_binding vms_home_view_keys[] = {
    {{'a', 's', VMS_CONTROL('s')}, "list the processes, or the stored snapshots", .handle = go_home},
    {.keys = {0}},
};
