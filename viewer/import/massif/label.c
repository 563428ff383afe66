#include "viewer/import/massif/label.h"

#include <errno.h>
#include <string.h>

#include "common/base/text.h"
#include "common/symbols/rust_names.h"

static char *take_address(char *label, Vms__Frame *frame)
{
    char *end;
    if (!vms_starts_with(label, "0x"))
        return label;
    errno = 0;
    uint64_t address = strtoull(label, &end, 16);
    if (errno || *end != ':')
        return label;
    if (address)
        VMS_SET_KNOWN(frame, address, address);
    return end + 1 + (end[1] == ' ');
}

/* Names and paths both hold parentheses, so the last group is matched from the right. */
static char *find_last_group(char *text)
{
    size_t open = 0;
    if (!vms_ends_with(text, ")"))
        return NULL;
    for (char *at = text + strlen(text); at-- > text;) {
        open += *at == ')';
        if (*at == '(' && !--open)
            return at == text || at[-1] == ' ' ? at : NULL;
    }
    return NULL;
}

/* "in PATH" and the older "within PATH" are Valgrind's; a bare path and "???" are heaptrack's. */
static bool read_place(struct vms_builder *builder, char *place, Vms__Frame *frame)
{
    char *colon = strrchr(place, ':');
    uint64_t line;
    bool says_in = vms_starts_with(place, "in ") || vms_starts_with(place, "within ");
    if (!says_in && colon && vms_parse_u64(colon + 1, &line) && line <= UINT32_MAX) {
        *colon = '\0';
        frame->file = place;
        VMS_SET(frame, line, (uint32_t)line);
        return true;
    }
    if (!says_in && *place != '/' && !vms_starts_with(place, "./"))
        return !strcmp(place, "???");
    Vms__Image image = VMS__IMAGE__INIT;
    image.path = says_in ? strchr(place, ' ') + 1 : place;
    VMS_SET(frame, image, vms_builder_image(builder, &image));
    return true;
}

static void take_place(struct vms_builder *builder, char *text, Vms__Frame *frame)
{
    char *group = find_last_group(text);
    if (!group)
        return;
    char *last = group + strlen(group) - 1;
    *last = '\0';
    if (read_place(builder, group + 1, frame))
        group[group == text ? 0 : -1] = '\0';
    else
        *last = ')';
}

uint32_t vms_massif_frame(struct vms_builder *builder, char *label)
{
    Vms__Frame frame = VMS__FRAME__INIT;
    if (!strcmp(label, VMS_MASSIF_NO_FRAME))
        return 0;
    if (vms_starts_with(label, "in ") && strstr(label, " below massif")) {
        frame.function = vms_borrow(VMS_MASSIF_BELOW_THRESHOLD);
    } else {
        char *name = take_address(label, &frame);
        take_place(builder, name, &frame);
        frame.function = *name && strcmp(name, "???") != 0 ? vms_rust_name_finish(name) : NULL;
    }
    return vms_builder_frame(builder, &frame);
}
