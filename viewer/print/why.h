/* The answer of `why`. */
#pragma once

#include "viewer/print/why_sentences.h"

/* It fits 80 columns and 24 lines. */
void vms_print_why(const struct vms_why_words *words);
void vms_print_why_json(const struct vms_why_words *words);
