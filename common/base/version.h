#pragma once

#define VMS_VERSION "0.1.0"
