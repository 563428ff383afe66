#include "viewer/report/html.h"

#include <mbedtls/base64.h>
#include <zlib.h>

bool vms_report_embed(const struct vms_pack *pack, struct vms_buffer *html, struct vms_error *err)
{
    /* Browsers can inflate, but only some can read zstd. */
    uLongf size = compressBound(pack->bytes.size);
    VMS_AUTO_FREE unsigned char *deflated = vms_alloc(size, 1);
    size_t room = (size + 2) / 3 * 4 + 1, length = 0;
    VMS_AUTO_FREE unsigned char *text = vms_alloc(room, 1);
    if (compress(deflated, &size, (const Bytef *)pack->bytes.data, pack->bytes.size) != Z_OK ||
        mbedtls_base64_encode(text, room, &length, deflated, size) != 0)
        return vms_fail(err, VMS_ERR_FAILED, "give fewer snapshots", "cannot compress the report's data");
    vms_buffer_printf(html, "<script type=\"application/x-vmsnap\" data-manifest=\"%zu\">", pack->manifest_at);
    vms_buffer_append(html, text, length);
    vms_buffer_puts(html, "</script>\n");
    return true;
}
