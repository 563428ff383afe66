/* A handler for each request. It sends the replies up to, but without, the closing Done or Error. */
#pragma once

#include "agent/daemon/server/session.h"

typedef bool vms_handler(struct vms_session *session, const Vms__Request *request, struct vms_error *err);

vms_handler vms_handle_list_processes, vms_handle_process_info, vms_handle_take, vms_handle_sample;
vms_handler vms_handle_attach, vms_handle_detach;
vms_handler vms_handle_start_watch, vms_handle_list_watches, vms_handle_stop_watch;
vms_handler vms_handle_list, vms_handle_download, vms_handle_remove, vms_handle_status;
