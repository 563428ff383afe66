#pragma once

enum { HIDER_LOST_BLOCKS = 5, HIDER_THREADS = 3 };
