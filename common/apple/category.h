/* Sorts the region types of macOS into categories, for vmmap's text and the native region walk alike. */
#pragma once

#include "snapshot.pb-c.h"

/* `type` is named as vmmap names it; case is ignored, and "_" equals a space. `protection` ("r-x") may be NULL. */
Vms__Category vms_apple_category(const char *type, const char *protection);
