#include "viewer/tui/app/actions.h"

void vms_quit(const struct vms_context *context)
{
    context->app->quits = true;
}

void vms_show_help(const struct vms_context *context)
{
    context->app->shows_help = true;
    context->app->help_scroll = 0;
}

static void open_typed(struct vms_app *app, const char *text)
{
    VMS_AUTO_FREE char *snap = vms_expand_home(text);
    if (*snap)
        vms_app_open(app, snap);
}

void vms_ask_open(const struct vms_context *context)
{
    vms_prompt_open(context->app, (struct vms_prompt){"Open file or snapshot", open_typed, .completes_paths = true},
                    "");
}

void vms_refresh_lists(const struct vms_context *context)
{
    vms_home_refresh(&context->app->home);
}

void vms_step_in_time(const struct vms_context *context)
{
    struct vms_tab *tab = context->tab;
    vms_tab_go_to(tab, context->choice ? tab->point + 1 : tab->point - 1);
}

static void next_tab(const struct vms_context *context)
{
    vms_app_show_tab(context->app, vms_app_tab_number(context->app, context->tab) + 1);
}

static void previous_tab(const struct vms_context *context)
{
    vms_app_show_tab(context->app, vms_app_tab_number(context->app, context->tab) + context->app->tabs.count);
}

static void pick_tab(const struct vms_context *context)
{
    vms_app_show_tab(context->app, context->event.value);
}

const struct vms_binding vms_tab_switching_keys[] = {
    {{VMS_KEY_TAB}, "the next tab", .handle = next_tab},
    {{VMS_KEY_BACK_TAB}, "; with %s the one before", .handle = previous_tab},
    {{VMS_KEY_PICK_TAB}, .handle = pick_tab},
    {.keys = {0}},
};

static void step_agent(const struct vms_context *context)
{
    struct vms_home *home = &context->app->home;
    vms_home_choose_agent(home, home->agent + (context->choice ? 1 : home->agents.count - 1));
}

static void pick_agent(const struct vms_context *context)
{
    vms_home_choose_agent(&context->app->home, context->event.value);
}

const struct vms_binding vms_agent_keys[] = {
    {{VMS_KEY_LEFT, VMS_KEY_RIGHT}, "choose the agent", step_agent, .hint = "agent", .hint_key = VMS_KEY_RIGHT},
    {{VMS_KEY_PICK_OPTION}, .handle = pick_agent},
    {.keys = {0}},
};
