#include <ctype.h>
#include <errno.h>

#include "viewer/commands/client.h"
#include "viewer/commands/commands.h"
#include "viewer/commands/explain/block_contents.h"
#include "viewer/model/figures.h"
#include "viewer/output/labels.h"
#include "viewer/output/terminal.h"

/* MOST_KEPT bounds the memory: contents are joined to that many blocks in each pass over the snapshot. */
enum { TABLE_ROWS = 40, DUMP_BYTES = 128, MOST_KEPT = 1000000 };

struct listing {
    struct vms_block_visitor printer;
    struct vms_block_rows rows;
    struct vms_series series;
    struct vms_block_filter filter;
    uint64_t limit;
    bool largest, with_contents;
    uint64_t shown, shown_bytes, matched, matched_bytes, represented_bytes;
    double variance;
};

static void listing_deinit(struct listing *listing)
{
    vms_block_rows_deinit(&listing->rows);
    vms_series_deinit(&listing->series);
}

static bool parse_address(const char *text, uint64_t *address, struct vms_error *err)
{
    *address = VMS_UNKNOWN;
    if (!text)
        return true;
    char *end;
    errno = 0;
    *address = strtoull(text, &end, 16);
    return (isxdigit((unsigned char)*text) && !*end && !errno && *address != VMS_UNKNOWN) ||
           vms_fail(err, VMS_ERR_USAGE, "write it in hex, as in 0x7f3a5c001200", "\"%s\" is not an address", text);
}

static bool parse(struct vms_client *client, struct listing *listing, struct vms_error *err)
{
    const struct vms_args *args = client->args;
    listing->filter.function = vms_args_value(args, "function");
    listing->filter.only_lost = vms_args_has(args, "lost");
    listing->filter.block_class = vms_args_value(args, "class");
    listing->filter.has_size = vms_args_has(args, "size");
    listing->largest = vms_args_has(args, "largest");
    listing->with_contents = vms_args_has(args, "contents");
    bool one_block = vms_args_has(args, "address");
    listing->rows.json = client->json;
    listing->rows.wrappers = &client->wrappers;
    listing->rows.depth = one_block ? VMS_NO_LIMIT : 0;
    listing->rows.dump_limit = one_block || vms_terminal()->width == VMS_ANY_WIDTH ? VMS_NO_LIMIT : DUMP_BYTES;
    if (!parse_address(vms_args_value(args, "address"), &listing->filter.address, err) ||
        !vms_args_size(args, "size", &listing->filter.size, err) ||
        !vms_client_bound(client, "depth", &listing->rows.depth, err) ||
        !vms_client_row_limit(client, TABLE_ROWS, &listing->limit, err))
        return false;
    return !listing->largest || listing->limit <= MOST_KEPT ||
           vms_fail(err, VMS_ERR_USAGE, "add --limit N", "--largest ranks at most %s blocks",
                    vms_count_label(MOST_KEPT).text);
}

/* An empty answer must mean that nothing matched, never that the snapshot cannot tell. */
static bool check_answerable(struct listing *listing, struct vms_error *err)
{
    struct vms_series *series = &listing->series;
    VMS_SCOPED(vms_model_deinit) struct vms_model model = {0};
    if (!vms_read_model(series, vms_series_chosen(series), NULL, &model, err) ||
        !vms_require_heap_or_mappings(series, &model, err))
        return false;
    listing->rows.with_pid = model.processes.count > 1;
    enum vms_filter_lack lack = vms_block_filter_lack(&listing->filter, &model);
    if (lack == VMS_LACKS_STACKS)
        return vms_fail_missing(series, &model, "stacks", NULL, err);
    if (lack == VMS_LACKS_CLASSES)
        return vms_fail_missing(series, &model, "classes", "its source does not know the types of blocks", err);
    if (lack == VMS_LACKS_LEAK_SEARCH)
        return vms_fail_missing(series, &model, "leaks", "take the snapshot with --find-leaks", err);
    if (listing->with_contents && !model.summary->header->with_contents)
        return vms_fail_missing(series, &model, "contents", "take the snapshot with --with-contents", err);
    return true;
}

static bool check_blocks_are_listed(const struct vms_series *series, const struct vms_model *model,
                                    struct vms_error *err)
{
    uint64_t listed = vms_model_listed_bytes(model), heap = model->summary->heap->bytes;
    if (vms_model_has_only_mappings(model))
        return true;
    if (heap && !listed)
        return vms_fail_missing(series, model, "blocks", "it holds only totals, which `vmclient top` shows", err);
    if (model->summary->heap->sample_interval)
        vms_print_note("the heap is sampled, so most of its blocks are not listed");
    if (listed < heap)
        vms_print_note("the snapshot does not list the blocks of %s of its heap", vms_size_label(heap - listed).text);
    return true;
}

static bool print_block(struct vms_block_visitor *visitor, const struct vms_model_process *process,
                        const struct vms_block *block, struct vms_error *err)
{
    vms_block_rows_add(&((struct listing *)visitor)->rows, process, block);
    return !ferror(stdout) || vms_fail_errno(err, "write", "the output");
}

/* Prints as many more blocks as one pass over the snapshot can. */
static bool print_more(struct listing *listing, struct vms_error *err)
{
    struct vms_series *series = &listing->series;
    uint64_t wanted = listing->limit - listing->shown;
    VMS_SCOPED(vms_model_deinit) struct vms_model model = {0};
    VMS_SCOPED(vms_block_selection_deinit)
    struct vms_block_selection selection = {
        .filter = listing->filter,
        .skip = listing->shown,
        .most = listing->with_contents ? VMS_MIN(wanted, MOST_KEPT) : wanted,
        .largest = listing->largest,
        .pass_to = listing->with_contents ? NULL : &listing->printer,
    };
    vms_json_frames_deinit(&listing->rows.frames);
    if (!vms_read_model(series, vms_series_chosen(series), vms_block_selection_start(&selection), &model, err) ||
        (!listing->shown && !check_blocks_are_listed(series, &model, err)))
        return false;
    vms_block_selection_finish(&selection);
    listing->shown += selection.chosen;
    listing->shown_bytes = vms_add(listing->shown_bytes, selection.chosen_bytes);
    listing->matched = selection.matched;
    listing->matched_bytes = selection.matched_bytes;
    listing->represented_bytes = selection.represented_bytes;
    listing->variance = selection.variance;
    if (listing->with_contents)
        return vms_print_with_contents(series, &selection, &listing->rows, err);
    VMS_EACH(chosen, &selection.kept) {
        vms_block_rows_add(&listing->rows, chosen->process, &chosen->block);
    }
    return true;
}

static void print_footer(const struct listing *listing)
{
    vms_print_left_out(listing->matched - listing->shown, "block", listing->matched_bytes - listing->shown_bytes,
                       "--limit 0 shows all");
    if (listing->matched)
        vms_print_line(VMS_BOLD, "%s in %s", vms_size_label(listing->matched_bytes).text,
                       vms_quantity_label(listing->matched, "block").text);
    else
        vms_print_line(VMS_PLAIN, "No block matches.");
    if (listing->represented_bytes)
        vms_print_line(
            VMS_BOLD, "They are samples, and stand for %s",
            vms_estimate_label(vms_add(listing->matched_bytes, listing->represented_bytes), listing->variance).text);
}

static bool run(const struct vms_args *args, struct vms_error *err)
{
    VMS_CLIENT(client, args);
    VMS_SCOPED(listing_deinit) struct listing listing = {.printer = {.block = print_block}};
    vms_block_rows_init(&listing.rows);
    if (!parse(&client, &listing, err) || !vms_client_open_snap(&client, &listing.series, err) ||
        !check_answerable(&listing, err))
        return false;
    if (listing.with_contents && vms_terminal()->width != VMS_ANY_WIDTH)
        vms_progress_disable();
    do {
        if (!print_more(&listing, err))
            return false;
    } while (listing.shown < VMS_MIN(listing.matched, listing.limit));
    vms_block_rows_finish(&listing.rows);
    if (!client.json)
        print_footer(&listing);
    return true;
}

static const struct vms_option options[] = {
    {"function", "TEXT", "blocks with this text in a function of their stack", 0},
    {"class", "TEXT", "blocks with this text in their class", 0},
    {"size", "SIZE", "blocks of exactly this size, as `top --by size` gives it", 0},
    {"address", "ADDR", "the block that covers this address, in hex", 0},
    {"lost", NULL, "the blocks that `take --find-leaks` found lost", 0},
    {"contents", NULL, "dump their bytes; needs `take --with-contents`", 0},
    {"largest", NULL, "list the largest blocks, not the first by address", 0},
    VMS_LIMIT_OPTION,
    VMS_DEPTH_OPTION,
    VMS_PROCESS_OPTION,
    VMS_ALLOC_FN_OPTION,
    {0},
};

const struct vms_command vms_client_blocks = {
    .name = "blocks",
    .arguments = "SNAP [--function TEXT] [--address ADDR] [OPTION]...",
    .summary = "List the live blocks of the heap, and what is in them",
    .examples = "vmclient blocks before --largest\n"
                "vmclient blocks before --function parse_request --contents --limit 3\n"
                "vmclient blocks app.vmsnap --address 0x7f3a5c001200",
    .options = options,
    .min_words = 1,
    .max_words = 1,
    .run = run,
};
