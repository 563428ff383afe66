/* The answer of `why` in words, which its text and its JSON share. Texts are unescaped, and live in the arena. */
#pragma once

#include "viewer/analysis/why/why.h"

struct vms_why_words {
    const struct vms_why *why;
    const char *series;       /* a SNAP for it */
    const char *search;       /* one for its search for leaks, or NULL */
    const char *agent;        /* where it is stored, or NULL for a file */
    const char *agent_option; /* "--agent NAME " if a command needs that to reach it, else "" */
    bool has_ended;           /* the process has */
    struct vms_arena *arena;
};

const char *vms_why_headline(const struct vms_why_words *words);
/* Whether it is a profile of a whole run that has given memory back, so that its peak is the next thing to look at. */
bool vms_why_is_past_peak(const struct vms_why *why);
/* What to do about the verdict as a whole, or NULL. */
const char *vms_why_hint(const struct vms_why_words *words);
/* Without a capital or a full stop. */
const char *vms_finding_summary(const struct vms_why_words *words, const struct vms_finding *finding);
/* NULL if there is nothing to do about it. */
const char *vms_finding_hint(const struct vms_why_words *words, const struct vms_finding *finding);
/* "447 KiB/s", or a size if the series does not count seconds. */
const char *vms_why_rate(const struct vms_why_words *words, int64_t delta);
/* "renderer (pid 42)" */
const char *vms_why_process(const struct vms_why_words *words, const struct vms_tracked_process *process);

/* Cuts a long name, such as that of a template, and marks the cut. */
const char *vms_why_shorten(const struct vms_why_words *words, const char *name);
