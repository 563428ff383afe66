/* The whole viewer, apart from the terminal: events go in, and canvases come out. */
#pragma once

#include "viewer/tui/app/view.h"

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
    bool shows_stored, splits_series;
    struct vms_listing processes, stored;
    uint64_t chosen_pid;
};

struct vms_app {
    struct vms_links links;
    struct vms_jobs jobs;
    struct vms_home home;
    VMS_VEC(struct vms_tab *) tabs;
    struct vms_tab *tab; /* NULL at home */

    struct vms_prompt prompt;
    /* What the prompt is about. */
    struct vms_subject_process subject;
    VMS_VEC(uint64_t) subject_ids;

    uint64_t every_ns;
    struct vms_job *download;
    bool shows_help, quits;
    int help_scroll;
    char *message; /* until the next key */
    uint32_t message_ink;
    struct vms_error failure; /* why it quit, if it has a message */
    uint64_t wake_at_ns;
};

/* NULL on failure. */
struct vms_app *vms_app_create(const struct vms_tui_settings *settings, struct vms_error *err);
/* False if a job is stuck. It ends with the program, and what it may use must be left alone until then. */
bool vms_app_destroy(struct vms_app *app);

/* Takes in what jobs have finished and starts new ones. Returns the milliseconds until it is due again, or -1. */
int vms_app_advance(struct vms_app *app);
/* `canvas` is the last one drawn, for its buttons. */
void vms_app_handle(struct vms_app *app, struct vms_event event, const struct vms_canvas *canvas);
void vms_app_draw(struct vms_app *app, struct vms_canvas *canvas);

/* In a new tab, which shows at once. */
struct vms_tab *vms_app_open(struct vms_app *app, const char *snap);
void vms_app_close(struct vms_app *app, struct vms_tab *tab);
const struct vms_view *vms_app_view(const struct vms_app *app);
/* Whether the current view has what it needs to be called. */
bool vms_app_view_is_ready(const struct vms_app *app);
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
/* series_loader.c: the same for what spans the whole series. */
void vms_tab_load_series(struct vms_app *app, struct vms_tab *tab);
/* Stops the tab's loading: for a while if an agent was lost, else until the user goes on. */
void vms_tab_fail(struct vms_tab *tab, const struct vms_error *err);

/* capture.c: these ask for a name first. */
void vms_ask_take(struct vms_app *app, const struct vms_subject_process *process, const char *name);
void vms_ask_watch(struct vms_app *app, const struct vms_subject_process *process);
void vms_ask_interval(struct vms_app *app);
/* Starts or stops the watch, as the tab wants. */
void vms_tab_keep_watch(struct vms_app *app, struct vms_tab *tab);

/* view_live.c: the trace must outlive the app. */
void vms_app_follow_trace(struct vms_app *app, struct vms_trace *trace);
/* While it is, this also keeps the frames coming. */
bool vms_tab_is_tracing(struct vms_app *app, struct vms_tab *tab);

/* home.c */
bool vms_home_init(struct vms_home *home, const char *agent, struct vms_error *err);
void vms_home_deinit(struct vms_home *home);
void vms_home_load(struct vms_app *app);
void vms_home_choose_agent(struct vms_home *home, size_t agent);
/* Draws the agents, the filter and, unless it is there, why the list is not. Returns whether it is. */
bool vms_home_draw_top(struct vms_app *app, struct vms_listing *listing, struct vms_canvas *canvas,
                       struct vms_rect *area);
bool vms_home_handle(struct vms_app *app, const struct vms_event *event);

/* help.c */
void vms_help_draw(struct vms_app *app, struct vms_canvas *canvas, struct vms_rect area);
