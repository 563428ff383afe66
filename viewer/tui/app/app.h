/* What all views share: the tabs, the agents, the prompt and the status line. */
#pragma once

#include "viewer/analysis/space/region_history.h"
#include "viewer/tui/app/view.h"

#define VMS_FRAME_TIME (120 * VMS_MILLISECOND)
/* Playback skips points to get through a series in about this many frames. */
enum { VMS_MOST_FRAMES = 250 };

/* A line of input at the bottom of the screen. */
struct vms_prompt {
    const char *label;
    void (*accept)(struct vms_app *app, const char *text); /* optional */
    void (*change)(struct vms_app *app, const char *text); /* optional; gets "" at Esc */
    bool takes_one_key, completes_paths;
    const char *option; /* what Tab switches, or NULL */
    bool option_is_on;

    char *question; /* NULL while there is no prompt */
    struct vms_buffer text;
    bool is_untouched; /* so typing replaces the suggestion */
};

enum vms_listed { VMS_LISTS_PROCESSES, VMS_LISTS_STORED };

/* A list that comes from the chosen agent, and is fetched again while it shows. */
struct vms_listing {
    struct vms_arena arena;
    VMS_VEC(const void *) items; /* Process or StoredSnapshot messages */
    bool has_arrived;
    struct vms_job *job;
    uint64_t due_ns;
    struct vms_error trouble;
    struct vms_buffer filter;
    struct vms_list list;
};

struct vms_home {
    VMS_VEC(char *) agents;
    size_t agent;
    const struct vms_view *view;
    vms_view_states states;
};

struct vms_app {
    const struct vms_view_list *views;
    struct vms_links links;
    struct vms_jobs jobs;
    struct vms_home home;
    VMS_VEC(struct vms_tab *) tabs;
    struct vms_tab *tab; /* NULL at home */

    struct vms_prompt prompt;
    /* What the prompt is about. */
    struct vms_subject_process subject;

    uint64_t every_ns;
    bool shows_help, quits;
    int help_scroll;
    char *message; /* until the next key */
    uint32_t message_ink;
    struct vms_error failure; /* why it quit, if it has a message */
    uint64_t wake_at_ns;
};

/* In a new tab, which shows at once. */
struct vms_tab *vms_app_open(struct vms_app *app, const char *snap);
void vms_app_close(struct vms_app *app, struct vms_tab *tab);
/* 0 for home, then the tabs. */
size_t vms_app_tab_number(const struct vms_app *app, const struct vms_tab *tab);
/* Numbers past the last tab start again at home. */
void vms_app_show_tab(struct vms_app *app, size_t number);

/* The view that shows. */
const struct vms_view *vms_app_view(const struct vms_app *app);
bool vms_app_view_is_ready(struct vms_app *app);
/* For calling any view of the tab, or of home if that is NULL. */
struct vms_context vms_view_context(struct vms_app *app, struct vms_tab *tab, const struct vms_view *view);
/* The child starts with a new state. */
void vms_open_child(struct vms_tab *tab, const struct vms_view *child);
void vms_close_child(struct vms_tab *tab, const struct vms_view *child);

/* While it is, this also keeps the frames coming. */
bool vms_tab_is_tracing(struct vms_app *app, struct vms_tab *tab);
/* The job that the status line shows and Esc would cancel, or NULL. */
const struct vms_job *vms_app_slow_job(const struct vms_app *app);
/* True if the time has come; otherwise sees to it that the app advances then. */
bool vms_app_is_due(struct vms_app *app, uint64_t time_ns);

void vms_app_say(struct vms_app *app, uint32_t ink, const char *format, ...) VMS_PRINTF(3);
void vms_app_complain(struct vms_app *app, const struct vms_error *err);
/* "agent: message (hint)", which the caller frees. */
char *vms_error_line(const struct vms_error *err);

/* prompt.c */
void vms_prompt_open(struct vms_app *app, struct vms_prompt prompt, const char *suggestion);
void vms_prompt_handle(struct vms_app *app, int key);
void vms_prompt_draw(const struct vms_prompt *prompt, struct vms_pen pen);
/* As a shell would expand "~/". The caller frees it. */
char *vms_expand_home(const char *path);
/* Types or erases. False if the key does neither. */
bool vms_edit_text(struct vms_buffer *text, int key);

/* loading.c: starts the next job that the tab needs, if any. */
void vms_tab_load(struct vms_app *app, struct vms_tab *tab);
/* For a view's `load`: fills in the data on a thread. It then belongs to `adopt`, unless the job fails or is cancelled.
 */
void vms_tab_load_data(struct vms_app *app, struct vms_tab *tab, const struct vms_data_kind *kind, void *data,
                       void (*adopt)(struct vms_tab *tab, void *data));

/* series_loader.c: these read a little more of what spans the whole series. */
void vms_tab_load_summaries(struct vms_app *app, struct vms_tab *tab);
/* Of the tab's chosen process. The history must last until tab->series_loader ends or is cancelled. */
void vms_tab_load_regions(struct vms_app *app, struct vms_tab *tab, struct vms_region_history *history);

/* capture.c: these ask for a name first. */
void vms_ask_take(struct vms_app *app, const struct vms_subject_process *process, const char *name);
void vms_ask_watch(struct vms_app *app, const struct vms_subject_process *process);
void vms_ask_interval(const struct vms_context *context);
/* Starts or stops the watch, as the tab wants. */
void vms_tab_keep_watch(struct vms_app *app, struct vms_tab *tab);

/* home.c */
bool vms_home_init(struct vms_home *home, const char *agent, struct vms_error *err);
void vms_home_deinit(struct vms_home *home);
/* Fetches the list when it is due. */
void vms_home_load(struct vms_app *app, struct vms_listing *listing, enum vms_listed what);
void vms_home_choose_agent(struct vms_home *home, size_t agent);
/* Makes every list due. */
void vms_home_refresh(struct vms_home *home);
/* Leaves the tab, if any, for that view of its agent. */
void vms_home_show(struct vms_app *app, const struct vms_view *view);
/* Draws the agents, the filter and, unless it is there, why the list is not. Returns whether it is. */
bool vms_home_draw_top(struct vms_app *app, struct vms_listing *listing, const char *filter_hint,
                       struct vms_canvas *canvas, struct vms_rect *area);
