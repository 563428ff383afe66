#include "viewer/import/massif/profile.h"

#include <inttypes.h>
#include <string.h>
#include <unistd.h>

#include "common/base/text.h"
#include "common/base/units.h"

enum { SNIFFED_LINES = 64 };
#define DIGITS "0123456789"
#define DAMAGED "the file was cut short or edited; copy it again, or record it again"
#define TOO_LARGE "record it again with a lower --max-snapshots or --depth, or a higher --threshold"

struct open_node {
    uint64_t own_bytes, children, children_seen, line;
};

struct parser {
    struct vms_massif_profile *profile;
    struct vms_error *err;
    char *line; /* the current one, after its indentation; NULL at the end */
    size_t indent;
    uint64_t nodes, next_number;
    VMS_VEC(struct open_node) path;
};

static void parser_deinit(struct parser *parser)
{
    vms_vec_deinit(&parser->path);
}

#define REFUSE(parser, ...)                                   \
    (vms_fail((parser)->err, VMS_ERR_INVALID, __VA_ARGS__) || \
     vms_false(vms_lines_locate(&(parser)->profile->lines, (parser)->err)))

/* Blank lines and comments mean nothing. */
static bool advance(struct parser *parser)
{
    do {
        if (!vms_lines_next(&parser->profile->lines, &parser->line, parser->err))
            return false;
        if (!parser->line)
            return true;
        parser->indent = strspn(parser->line, " \t");
        parser->line += parser->indent;
    } while (!*parser->line || *parser->line == '#');
    return true;
}

static char *after(char *line, const char *prefix)
{
    return line && vms_starts_with(line, prefix) ? line + strlen(prefix) + strspn(line + strlen(prefix), " ") : NULL;
}

static bool refuse_line(struct parser *parser, const char *expected)
{
    if (!parser->line)
        return REFUSE(parser, DAMAGED, "the file ends where %s should follow", expected);
    return REFUSE(parser, DAMAGED, "expected %s, but found \"%.60s\"", expected, parser->line);
}

/* Moves past the digits at *text. The integers of JSON and SQLite, in which figures must stay exact, are signed. */
static bool take_number(struct parser *parser, char **text, uint64_t *value)
{
    char *start = *text;
    for (*value = 0; **text >= '0' && **text <= '9'; ++*text) {
        if (__builtin_mul_overflow(*value, 10, value) || __builtin_add_overflow(*value, **text - '0', value) ||
            *value > INT64_MAX)
            return REFUSE(parser, DAMAGED, "the number %.*s overflows a signed 64-bit value",
                          (int)VMS_MIN(strspn(start, DIGITS), 40), start);
    }
    return *text > start || REFUSE(parser, DAMAGED, "expected a whole number, but found \"%.40s\"", start);
}

static bool read_figure(struct parser *parser, const char *key, uint64_t *value)
{
    char *text = after(parser->line, key);
    if (!text)
        return refuse_line(parser, key);
    return take_number(parser, &text, value) &&
           (!*text || REFUSE(parser, DAMAGED, "\"%.60s\" is not a whole number", parser->line));
}

/* Not strtod, whose decimal point follows the locale. heaptrack writes fractions, and exponents in a long run. */
static bool read_time(struct parser *parser, double *time)
{
    char *text = after(parser->line, "time=");
    uint64_t whole, exponent = 0;
    if (!text)
        return refuse_line(parser, "time=");
    if (!take_number(parser, &text, &whole))
        return false;
    double digits = (double)whole, divisor = 1;
    if (*text == '.') {
        text++;
        for (size_t left = VMS_MIN(strspn(text, DIGITS), 18); left; left--) {
            digits = digits * 10 + (*text++ - '0');
            divisor *= 10;
        }
    }
    if (vms_starts_with(text, "e+") && vms_parse_u64(text + 2, &exponent) && exponent < 19)
        text += strlen(text);
    if (*text)
        return REFUSE(parser, DAMAGED, "\"%.60s\" is not a time", parser->line);
    while (exponent--)
        digits *= 10;
    *time = digits / divisor;
    return true;
}

static bool is_node(const char *line)
{
    return line && line[0] == 'n' && line[1] >= '0' && line[1] <= '9';
}

/* "nCHILDREN: BYTES LABEL" */
static bool read_node(struct parser *parser, struct open_node *node, char **label)
{
    *node = (struct open_node){.line = parser->profile->lines.number};
    *label = parser->line + 1;
    if (!take_number(parser, label, &node->children))
        return false;
    if ((*label)[0] != ':' || (*label)[1] != ' ')
        return refuse_line(parser, "a node, as in \"n0: 64 0x4005D8: main\"");
    *label += 2;
    if (!take_number(parser, label, &node->own_bytes))
        return false;
    if (*(*label)++ != ' ')
        return refuse_line(parser, "a node with a label after its size");
    return ++parser->nodes <= VMS_MASSIF_MOST_NODES ||
           REFUSE(parser, TOO_LARGE, "the file is over the limit of 20 million nodes");
}

static bool enter_child(struct parser *parser, size_t root_indent, struct vms_massif_visitor *visitor)
{
    size_t depth = parser->path.count;
    struct open_node child, *parent = &parser->path.items[depth - 1];
    char *label;
    if (!is_node(parser->line) || parser->indent < root_indent + depth) {
        if (parser->line && !is_node(parser->line) && !after(parser->line, "snapshot="))
            return refuse_line(parser, "a node");
        return vms_fail(parser->err, VMS_ERR_INVALID, DAMAGED "; with heaptrack, use a --massif-threshold above 0",
                        "%s:%" PRIu64 ": this node announces %" PRIu64 " %s, but has %" PRIu64 " by line %" PRIu64,
                        parser->profile->lines.name, parent->line, parent->children,
                        parent->children == 1 ? "child" : "children", parent->children_seen,
                        parser->profile->lines.number);
    }
    if (parser->indent > root_indent + depth)
        return REFUSE(parser, DAMAGED,
                      "this node is indented as a child, but the node above announces no more children");
    if (depth > VMS_MASSIF_DEEPEST)
        return REFUSE(parser, TOO_LARGE, "the tree is over the limit of 4,096 levels");
    if (!read_node(parser, &child, &label))
        return false;
    if (child.own_bytes > parent->own_bytes)
        return REFUSE(parser, DAMAGED, "the children of the node on line %" PRIu64 " hold more bytes than it does",
                      parent->line);
    parent->own_bytes -= child.own_bytes;
    parent->children_seen++;
    vms_vec_push(&parser->path, child);
    if (visitor)
        visitor->enter(visitor, depth, label);
    return advance(parser);
}

static bool enter_root(struct parser *parser, struct vms_massif_snapshot *snapshot)
{
    struct open_node root;
    char *label;
    if (!is_node(parser->line))
        return refuse_line(parser, "the root of the snapshot's tree");
    if (!read_node(parser, &root, &label))
        return false;
    if (root.own_bytes != snapshot->heap)
        return REFUSE(parser, DAMAGED, "the tree holds %" PRIu64 " bytes, but its mem_heap_B is %" PRIu64,
                      root.own_bytes, snapshot->heap);
    snapshot->counts_pages = vms_starts_with(label, "(page allocation");
    if (vms_massif_is_xtree(parser->profile) && !snapshot->metric)
        snapshot->metric = vms_arena_strdup(&parser->profile->arena, label);
    vms_vec_push(&parser->path, root);
    return advance(parser);
}

static bool read_tree(struct parser *parser, struct vms_massif_snapshot *snapshot, struct vms_massif_visitor *visitor)
{
    size_t root_indent = parser->indent;
    uint64_t frames = 0;
    if (!enter_root(parser, snapshot))
        return false;
    while (parser->path.count) {
        size_t depth = parser->path.count - 1;
        const struct open_node *node = &parser->path.items[depth];
        if (node->children_seen < node->children) {
            if (!enter_child(parser, root_indent, visitor))
                return false;
            continue;
        }
        frames += node->own_bytes ? depth : 0;
        if (frames > VMS_MASSIF_MOST_FRAMES)
            return REFUSE(parser, TOO_LARGE, "the stacks of one tree are over the limit of 50 million frames");
        if (visitor)
            visitor->leave(visitor, depth, node->own_bytes);
        parser->path.count--;
    }
    snapshot->explained = snapshot->heap - parser->path.items[0].own_bytes;
    return !is_node(parser->line) ||
           REFUSE(parser, DAMAGED, "this node is one more than the nodes above announce as children");
}

static bool read_figures(struct parser *parser, struct vms_massif_snapshot *snapshot)
{
    uint64_t number;
    if (!read_figure(parser, "snapshot=", &number))
        return false;
    if (number < parser->next_number)
        return REFUSE(parser, "give each run a file of its own", "snapshot %" PRIu64 " follows snapshot %" PRIu64,
                      number, parser->next_number - 1);
    parser->next_number = number + 1;
    if (!advance(parser) || !read_time(parser, &snapshot->time) || !advance(parser) ||
        !read_figure(parser, "mem_heap_B=", &snapshot->heap) || !advance(parser) ||
        !read_figure(parser, "mem_heap_extra_B=", &snapshot->extra) || !advance(parser) ||
        !read_figure(parser, "mem_stacks_B=", &snapshot->stacks))
        return false;
    if (vms_add(snapshot->heap + snapshot->extra, snapshot->stacks) > INT64_MAX)
        return REFUSE(parser, DAMAGED, "the sum of heap, extra and stacks overflows a signed 64-bit value");
    return advance(parser);
}

static bool read_snapshot(struct parser *parser)
{
    struct vms_massif_profile *profile = parser->profile;
    struct vms_massif_snapshot snapshot = {0};
    if (profile->snapshots.count == VMS_MASSIF_MOST_SNAPSHOTS)
        return REFUSE(parser, TOO_LARGE, "the file is over the limit of 1 million snapshots");
    if (!read_figures(parser, &snapshot))
        return false;
    const char *kind = after(parser->line, "heap_tree=");
    snapshot.is_peak = vms_text_equal(kind, "peak");
    snapshot.has_tree = snapshot.is_peak || vms_text_equal(kind, "detailed");
    if (!snapshot.has_tree && !vms_text_equal(kind, "empty"))
        return refuse_line(parser, "heap_tree=empty, detailed or peak");
    if (snapshot.has_tree)
        snapshot.tree = vms_lines_place(&profile->lines);
    if (!advance(parser) || (snapshot.has_tree && !read_tree(parser, &snapshot, NULL)))
        return false;
    vms_vec_push(&profile->snapshots, snapshot);
    return true;
}

/* An argument may hold line breaks, which Valgrind copies as they are. */
static bool read_command(struct parser *parser, struct vms_buffer *command)
{
    vms_buffer_puts(command, after(parser->line, "cmd:"));
    while (advance(parser)) {
        if (!parser->line || after(parser->line, "snapshot="))
            return refuse_line(parser, "time_unit:");
        if (after(parser->line, "time_unit:"))
            return true;
        vms_buffer_printf(command, "\n%s", parser->line);
        if (command->size > VMS_LONGEST_LINE)
            return REFUSE(parser, DAMAGED, "the command is longer than 1 MiB");
    }
    return false;
}

/* heaptrack writes its header last. */
static bool read_header(struct parser *parser)
{
    struct vms_massif_profile *profile = parser->profile;
    if (profile->time_unit)
        return REFUSE(parser, "give each run a file of its own", "the file has a second header");
    for (const char *text; (text = after(parser->line, "desc:"));) {
        if (!profile->description)
            profile->description = vms_arena_strdup(&profile->arena, text);
        if (!advance(parser))
            return false;
    }
    VMS_SCOPED(vms_buffer_deinit) struct vms_buffer command = {0};
    if (!after(parser->line, "cmd:"))
        return refuse_line(parser, "cmd:");
    if (!read_command(parser, &command))
        return false;
    profile->command = vms_arena_strdup(&profile->arena, vms_buffer_text(&command));
    static const char *const units[] = {"i", "ms", "B", "s"};
    for (size_t i = 0; i < VMS_COUNT(units); i++)
        if (!strcmp(after(parser->line, "time_unit:"), units[i]))
            profile->time_unit = units[i];
    return profile->time_unit ? advance(parser) : refuse_line(parser, "time_unit: i, ms, B or s");
}

static bool starts_header(char *line)
{
    return after(line, "desc:") || after(line, "cmd:");
}

bool vms_massif_open(struct vms_massif_profile *profile, int fd, const char *name, struct vms_error *err)
{
    VMS_SCOPED(parser_deinit) struct parser parser = {.profile = profile, .err = err};
    vms_lines_init(&profile->lines, fd, name);
    if (!vms_lines_return(&profile->lines, (struct vms_lines_place){0}, err) || !advance(&parser))
        return false;
    while (parser.line)
        if (!(starts_header(parser.line) ? read_header(&parser) : read_snapshot(&parser)))
            return false;
    return profile->snapshots.count || refuse_line(&parser, "snapshot=");
}

bool vms_massif_walk(struct vms_massif_profile *profile, size_t index, struct vms_massif_visitor *visitor,
                     struct vms_error *err)
{
    VMS_SCOPED(parser_deinit) struct parser parser = {.profile = profile, .err = err};
    struct vms_massif_snapshot snapshot = profile->snapshots.items[index];
    return vms_lines_return(&profile->lines, snapshot.tree, err) && advance(&parser) &&
           read_tree(&parser, &snapshot, visitor);
}

/* Any of several marks will do, so that a file with a damaged start gets an error that names the line. */
bool vms_massif_recognise(int fd)
{
    VMS_SCOPED(vms_massif_deinit) struct vms_massif_profile profile = {0};
    struct vms_error ignored = {0};
    struct parser parser = {.profile = &profile, .err = &ignored};
    vms_lines_init(&profile.lines, fd, "");
    if (lseek(fd, 0, SEEK_SET) != 0)
        return false;
    for (int i = 0; i < SNIFFED_LINES && advance(&parser) && parser.line; i++)
        if (after(parser.line, "time_unit:") || after(parser.line, "mem_heap_B=") ||
            (i == 0 && (after(parser.line, "desc:") || after(parser.line, "snapshot="))))
            return true;
    return false;
}

bool vms_massif_is_xtree(const struct vms_massif_profile *profile)
{
    return vms_text_equal(profile->description, "xtree.produce_report");
}

void vms_massif_deinit(struct vms_massif_profile *profile)
{
    vms_vec_deinit(&profile->snapshots);
    vms_lines_deinit(&profile->lines);
    vms_arena_deinit(&profile->arena);
}
