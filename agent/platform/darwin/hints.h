#pragma once

#define VMS_RUN_AS_OWNER "run the agent as root, or as the owner of the process"
#define VMS_RUN_DOCTOR "run `vmagent doctor` on that machine"
