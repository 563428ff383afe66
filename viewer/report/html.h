/* A report is the page, which is the same in every report, followed by an element for each tab. */
#pragma once

#include "viewer/report/pack.h"

/* Made from page/ by embed.sh. It ends with a NUL. */
extern const unsigned char vms_report_page[];

/* Appends a finished pack, compressed and in base64, where no text from a target can be taken for markup. */
bool vms_report_embed(const struct vms_pack *pack, struct vms_buffer *html, struct vms_error *err);
