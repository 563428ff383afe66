/* Snapshots as an SQLite database. docs/exports.md describes the tables. */
#pragma once

#include "viewer/model/model.h"

struct vms_database;

/* `path` is an empty file, and `name` is for messages. The caller destroys *out either way. */
bool vms_database_create(const char *path, const char *name, struct vms_database **out, struct vms_error *err);
/* Adds all but the blocks. */
bool vms_database_add(struct vms_database *database, const struct vms_model *model, size_t index, const char *ref,
                      struct vms_error *err);
/* Read the snapshot that was added last into this sink, with its blocks, while its model lasts. */
struct vms_sink *vms_database_blocks(struct vms_database *database);
bool vms_database_finish(struct vms_database *database, struct vms_error *err);
void vms_database_destroy(struct vms_database *database);
VMS_DEFINE_RELEASE(vms_database)
