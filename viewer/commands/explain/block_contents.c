#include "viewer/commands/explain/block_contents.h"

#include "viewer/commands/client.h"

struct joiner {
    struct vms_block_visitor visitor;
    const struct vms_block_selection *selection;
    struct vms_block_rows *rows;
    size_t process_index;
    struct vms_map place_of_address; /* in the selection, plus 1; of that process's blocks */
    bool *printed;
    bool is_open;
};

static void joiner_deinit(struct joiner *joiner)
{
    vms_map_deinit(&joiner->place_of_address);
    free(joiner->printed);
}

static void index_process(struct joiner *joiner, size_t index)
{
    vms_map_deinit(&joiner->place_of_address);
    joiner->process_index = index;
    for (size_t i = 0; i < joiner->selection->kept.count; i++) {
        const struct vms_chosen_block *chosen = &joiner->selection->kept.items[i];
        if (chosen->process->index == index)
            *vms_map_at(&joiner->place_of_address, chosen->block.address) = i + 1;
    }
}

static void close_block(struct joiner *joiner)
{
    if (joiner->is_open)
        vms_block_rows_close(joiner->rows);
    joiner->is_open = false;
}

static void open_block(struct joiner *joiner, size_t place)
{
    const struct vms_chosen_block *chosen = &joiner->selection->kept.items[place];
    if (joiner->printed[place])
        return;
    vms_block_rows_open(joiner->rows, chosen->process, &chosen->block);
    joiner->printed[place] = joiner->is_open = true;
}

static bool visit(struct vms_block_visitor *visitor, const struct vms_model_process *process,
                  const Vms__Contents *contents, struct vms_error *err)
{
    (void)err;
    struct joiner *joiner = (struct joiner *)visitor;
    if (process->index != joiner->process_index)
        index_process(joiner, process->index);
    if (!contents->offset) {
        close_block(joiner);
        uint64_t place = vms_map_get(&joiner->place_of_address, contents->address);
        if (place)
            open_block(joiner, (size_t)place - 1);
    }
    if (joiner->is_open)
        vms_block_rows_piece(joiner->rows, contents->data.data, contents->data.len);
    return true;
}

bool vms_print_with_contents(struct vms_series *series, const struct vms_block_selection *selection,
                             struct vms_block_rows *rows, struct vms_error *err)
{
    VMS_SCOPED(joiner_deinit)
    struct joiner joiner = {
        .visitor = {.contents = visit},
        .selection = selection,
        .rows = rows,
        .process_index = SIZE_MAX,
        .printed = vms_alloc(selection->kept.count + 1, sizeof(bool)),
    };
    VMS_SCOPED(vms_model_deinit) struct vms_model model = {0};
    if (!vms_read_model(series, vms_series_chosen(series), &joiner.visitor, &model, err))
        return false;
    close_block(&joiner);
    for (size_t i = 0; i < selection->kept.count; i++) {
        open_block(&joiner, i);
        close_block(&joiner);
    }
    return true;
}
