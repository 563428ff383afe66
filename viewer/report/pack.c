#include "viewer/report/pack.h"

#include <string.h>

#include "common/base/text.h"
#include "viewer/output/json.h"

static void put_varint(struct vms_buffer *out, uint64_t value)
{
    uint8_t bytes[10];
    size_t size = 0;
    for (; value > 0x7f; value >>= 7)
        bytes[size++] = (uint8_t)(value | 0x80);
    bytes[size++] = (uint8_t)value;
    vms_buffer_append(out, bytes, size);
}

void vms_pack_row(struct vms_pack_table *table, const uint64_t values[VMS_PACK_COLUMNS])
{
    for (size_t i = 0; i < VMS_PACK_COLUMNS && table->names[i]; i++) {
        uint64_t step = values[i] - table->previous[i], zigzag = step << 1 ^ (0 - (step >> 63));
        /* Unknown wraps around to 0. */
        put_varint(&table->columns[i], table->names[i][0] == '+' ? zigzag : values[i] + 1);
        table->previous[i] = values[i];
    }
    table->rows++;
}

void vms_pack_add(struct vms_pack *pack, struct vms_pack_table *table, json_t *object, const char *key)
{
    json_t *entry = vms_json_child(object, key), *places = vms_json_child(entry, "at");
    vms_json_number(entry, "rows", table->rows);
    for (size_t i = 0; i < VMS_PACK_COLUMNS && table->names[i]; i++) {
        vms_json_number(places, table->names[i], pack->bytes.size);
        if (table->rows)
            vms_buffer_append(&pack->bytes, table->columns[i].data, table->columns[i].size);
        vms_buffer_deinit(&table->columns[i]);
    }
}

uint32_t vms_pack_text(struct vms_pack *pack, const char *text)
{
    return text ? vms_intern(&pack->texts, text, strlen(text), NULL) : 0;
}

static int append_json(const char *text, size_t size, void *buffer)
{
    vms_buffer_append(buffer, text, size);
    return 0;
}

void vms_pack_finish(struct vms_pack *pack, json_t *manifest)
{
    VMS_SCOPED(vms_buffer_deinit) struct vms_buffer escaped = {0};
    json_t *texts = json_pack("[s]", "");
    VMS_EACH(text, &pack->texts.entries) {
        escaped.size = 0;
        vms_buffer_escaped(&escaped, text->data);
        json_array_append_new(texts, json_string_nocheck(vms_buffer_text(&escaped)));
    }
    json_object_set_new(manifest, "texts", texts);
    pack->manifest_at = pack->bytes.size;
    json_dump_callback(manifest, append_json, &pack->bytes, JSON_COMPACT);
}

void vms_pack_deinit(struct vms_pack *pack)
{
    vms_buffer_deinit(&pack->bytes);
    vms_interner_deinit(&pack->texts);
}
