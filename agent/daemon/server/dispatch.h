/* Serves one client's requests, one at a time. */
#pragma once

#include "agent/daemon/server/session.h"

/* Returns when the client leaves, falls silent, loses its permission or talks nonsense. */
void vms_session_serve(struct vms_session *session);
