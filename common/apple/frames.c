#include "common/apple/frames.h"

#include <ctype.h>
#include <string.h>

#include "common/base/text.h"
#include "common/symbols/rust_names.h"
#include "common/symbols/rust_v0.h"

enum { UUID_SIZE = 16 };

/* "<UUID>", with or without dashes. Returns what follows it. */
static char *read_uuid(char *text, uint8_t *uuid)
{
    text++;
    for (size_t i = 0; i < UUID_SIZE; i++, text += 2) {
        text += *text == '-';
        uint64_t byte;
        if (!isxdigit((unsigned char)text[0]) || !isxdigit((unsigned char)text[1]) ||
            !vms_scan((char[]){text[0], text[1], '\0'}, "%x", &byte))
            return NULL;
        uuid[i] = (uint8_t)byte;
    }
    return vms_scan(text, "> ", NULL);
}

/* "0xFIRST - 0xLAST [+]name (version) <UUID> path" */
void vms_apple_read_image(struct vms_apple_report *report, struct vms_arena *arena, char *line)
{
    uint64_t range[2];
    char *name = vms_scan(line, "0x%x - 0x%x ", range), *path = NULL;
    if (!name || range[1] < range[0])
        return;
    Vms__Image image = VMS__IMAGE__INIT;
    VMS_SET(&image, address, range[0]);
    VMS_SET_KNOWN(&image, size, range[1] - range[0] + 1);
    uint8_t uuid[UUID_SIZE];
    for (char *bracket = name; !path && (bracket = strchr(bracket, '<')); bracket++)
        path = read_uuid(bracket, uuid);
    if (path)
        VMS_SET(&image, build_id, ((ProtobufCBinaryData){UUID_SIZE, vms_arena_copy(arena, uuid, UUID_SIZE)}));
    else
        path = strchr(name, '/');
    if (!path || !*path)
        path = vms_cut_at(name + (*name == '+'), strstr(name, " ("));
    image.path = vms_arena_strdup(arena, path);
    vms_vec_push(&report->images, image);
}

static int compare_images(const void *a, const void *b)
{
    return VMS_COMPARE(((const Vms__Image *)a)->address, ((const Vms__Image *)b)->address);
}

void vms_apple_sort_images(struct vms_apple_report *report)
{
    vms_vec_sort(&report->images, compare_images);
}

static int compare_with_image(const void *key, const void *item)
{
    uint64_t address = *(const uint64_t *)key;
    const Vms__Image *image = item;
    return address < image->address ? -1 : address - image->address >= image->size;
}

static const Vms__Image *image_at(const struct vms_apple_report *report, uint64_t address)
{
    if (!report->images.count || address == VMS_UNKNOWN)
        return NULL;
    return bsearch(&address, report->images.items, report->images.count, sizeof(Vms__Image), compare_with_image);
}

static bool read_location(char *text, struct vms_apple_frame *frame)
{
    char *colon = strrchr(text, ':');
    uint64_t line;
    if (!colon || colon == text || !vms_parse_u64(colon + 1, &line) || line > UINT32_MAX)
        return false;
    frame->file = vms_cut_at(text, colon);
    frame->line = (uint32_t)line;
    return true;
}

/* "symbol + 12  file:line". Old versions put one space before the file. */
static void read_symbol(char *text, struct vms_apple_frame *frame)
{
    if (!read_location(vms_cut_column(text), frame)) {
        char *space = strrchr(text, ' ');
        if (space && strchr(space, '.') && read_location(space + 1, frame))
            *space = '\0';
    }
    char *plus = strrchr(text, '+');
    if (plus && plus > text && plus[-1] == ' ' && vms_text_equal(vms_scan(plus, "+ %u", NULL), ""))
        vms_cut_at(text, plus);
    bool is_address = vms_text_equal(vms_scan(text, "0x%x", NULL), "");
    frame->function = *text && !is_address && strcmp(text, "???") != 0 ? text : NULL;
}

/* The ")" that closes an image's name, which may have parentheses of its own. */
static char *closing_parenthesis(char *name)
{
    for (size_t depth = 1; *name; name++) {
        depth += *name == '(';
        if (*name == ')' && !--depth)
            return name;
    }
    return NULL;
}

bool vms_apple_read_tree_frame(char *text, struct vms_apple_frame *frame)
{
    *frame = (struct vms_apple_frame){.address = VMS_UNKNOWN};
    char *address = vms_scan_last(text, "[0x%x", &frame->address);
    char *close = address ? strchr(address, ']') : NULL;
    if (close) {
        read_location(vms_skip_blanks(close + 1), frame);
        vms_cut_at(text, address);
    } else {
        frame->address = VMS_UNKNOWN;
    }
    char *in = strstr(text, " (in "), *end = in ? closing_parenthesis(in + 2) : NULL;
    if (end) {
        frame->image = vms_cut_at(in + strlen(" (in "), end);
        vms_cut_at(text, in);
    }
    if (close || end)
        frame->function = *text && strcmp(text, "???") != 0 ? text : NULL;
    return close || end;
}

bool vms_apple_read_numbered_frame(char *text, struct vms_apple_frame *frame)
{
    *frame = (struct vms_apple_frame){0};
    char *image = vms_scan(text, "%u ", NULL);
    char *address = image ? vms_scan_first(image, "0x%x", &frame->address) : NULL;
    if (!address)
        return false;
    read_symbol(vms_scan(address, "0x%x ", NULL), frame);
    frame->image = vms_cut_at(image, address);
    return true;
}

static void read_barred_frame(char *text, struct vms_apple_frame *frame)
{
    *frame = (struct vms_apple_frame){0};
    char *rest = vms_scan(text, "0x%x ", &frame->address);
    if (!rest) {
        frame->address = VMS_UNKNOWN;
        rest = text;
    }
    char *end = rest != text && *rest == '(' ? closing_parenthesis(rest + 1) : NULL;
    if (end) {
        frame->image = vms_cut_at(rest + 1, end);
        rest = vms_skip_blanks(end + 1);
    }
    read_symbol(rest, frame);
}

static uint32_t define_frame(struct vms_apple_reader *reader, const struct vms_apple_frame *from)
{
    Vms__Frame frame = VMS__FRAME__INIT;
    VMS_SET_KNOWN(&frame, address, from->address);
    VMS_AUTO_FREE char *rust_name = from->function ? vms_rust_v0_demangle(from->function) : NULL;
    frame.function = rust_name ? rust_name : vms_rust_name_finish(from->function);
    frame.file = from->file;
    if (from->line)
        VMS_SET(&frame, line, from->line);
    const Vms__Image *image = image_at(reader->report, from->address);
    if (image) {
        VMS_SET(&frame, image, image->key);
        VMS_SET(&frame, offset, from->address - image->address);
    } else if (from->image && *from->image && strcmp(from->image, "???") != 0 &&
               strcmp(from->image, "<unknown binary>") != 0) {
        Vms__Image named = VMS__IMAGE__INIT;
        named.path = from->image;
        VMS_SET(&frame, image, vms_builder_image(reader->builder, &named));
    }
    return vms_builder_frame(reader->builder, &frame);
}

/* Whatever the kernel's library reports to the stack logger is a mapping. Old reports name no image. */
static bool maps_memory(const struct vms_apple_frame *frame)
{
    static const char *const prefixes[] = {"_kernelrpc_", "__", "mach_"};
    static const char *const names[] = {"mmap",        "vm_allocate", "vm_allocate_trap", "vm_map",
                                        "vm_map_trap", "vm_read",     "vm_remap",         "vm_remap_new"};
    if (vms_text_equal(frame->image, "libsystem_kernel.dylib"))
        return true;
    const char *name = frame->function ? frame->function : "";
    for (size_t i = 0; i < VMS_COUNT(prefixes); i++)
        name += vms_starts_with(name, prefixes[i]) ? strlen(prefixes[i]) : 0;
    for (size_t i = 0; i < VMS_COUNT(names); i++)
        if (!strcmp(name, names[i]))
            return true;
    return false;
}

bool vms_apple_call(struct vms_apple_reader *reader, struct vms_apple_stack *stack, const struct vms_apple_frame *frame)
{
    if (++stack->depth > VMS_APPLE_DEEPEST_STACK)
        return vms_fail(reader->err, VMS_ERR_INVALID, "the file is damaged: save the tool's output again",
                        "the stack is more than %d frames deep", VMS_APPLE_DEEPEST_STACK);
    uint32_t frame_key = define_frame(reader, frame);
    uint64_t *key = vms_map_at(&reader->stacks, (uint64_t)stack->key << 32 | frame_key);
    if (!*key)
        *key = vms_builder_stack(reader->builder, &frame_key, 1, stack->key);
    stack->key = (uint32_t)*key;
    stack->kind = maps_memory(frame) ? VMS__BLOCK_KIND__MAPPING : VMS__BLOCK_KIND__MALLOC;
    return true;
}

/* A bar between frames follows a blank, which the one in "operator|" does not. */
static char *cut_at_bar(char *text)
{
    char *bar = text;
    while ((bar = strchr(bar, '|')) && bar != text && !isblank((unsigned char)bar[-1]))
        bar++;
    vms_cut_at(text, bar);
    return bar ? vms_skip_blanks(bar + 1) : NULL;
}

/* The number in "thread_1f" and "[thread 0x1f]:" is the address of a pthread, not a thread's id. */
static uint32_t read_thread(struct vms_apple_reader *reader, char *text)
{
    if (vms_text_equal(vms_scan(text, "thread_%x", NULL), ""))
        return vms_builder_thread(reader->builder, VMS_UNKNOWN, text);
    if (vms_scan(text, "[thread 0x%x]", NULL))
        return vms_builder_thread(reader->builder, VMS_UNKNOWN, vms_cut_at(text + 1, strchr(text, ']')));
    return 0;
}

bool vms_apple_read_stack(struct vms_apple_reader *reader, char *text, struct vms_apple_stack *stack)
{
    *stack = (struct vms_apple_stack){0};
    for (char *next; text; text = next) {
        next = cut_at_bar(text);
        if (!*text || (!stack->depth && !stack->thread && (stack->thread = read_thread(reader, text))))
            continue;
        struct vms_apple_frame frame;
        read_barred_frame(text, &frame);
        if (!vms_apple_call(reader, stack, &frame))
            return false;
    }
    return true;
}
