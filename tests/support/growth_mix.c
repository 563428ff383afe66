#include "tests/support/growth_mix.h"

#include <math.h>
#include <stdio.h>

#include "common/snapshot/builder.h"
#include "tests/support/seeded.h"
#include "viewer/analysis/growth/growth.h"

enum { STACKS = 12, RUN_SECONDS = 3600 };

const char *const vms_test_shape_names[SHAPE_COUNT] = {"leak",        "drip",         "leak in churn", "leak in cache",
                                                       "queue cache", "random cache", "sawtooth",      "steps",
                                                       "noise",       "wander"};

/* Time runs from 0 to 1. */
struct source {
    enum vms_test_shape shape;
    double blocks, size, pace, phase, steps[3];
    double leaked, leaked_age, level;
};

struct holding {
    double blocks, age; /* the age is summed */
};

static double between(uint64_t *random, double least, double most)
{
    return least * pow(most / least, vms_test_random(random));
}

static struct source make_source(uint64_t *random, enum vms_test_shape shape)
{
    struct source source = {.shape = shape};
    source.blocks = shape == SHAPE_DRIP ? between(random, 6, 20) : between(random, 200, 50000);
    source.size = floor(shape == SHAPE_DRIP ? 65536 : between(random, 16, 4096));
    source.pace = vms_test_random(random);
    source.phase = vms_test_random(random);
    for (size_t i = 0, count = 1 + vms_test_below(random, 3); i < VMS_COUNT(source.steps); i++)
        source.steps[i] = i < count ? vms_test_random(random) : 2;
    source.level = vms_test_gaussian(random);
    return source;
}

/* Leaks follow the load, which varies by a third from point to point. */
static struct holding leak(struct source *source, double step, uint64_t *random)
{
    double gained = source->blocks * step * fmax(0, 1 + vms_test_gaussian(random) / 3);
    source->leaked_age += (floor(source->leaked) + gained / 2) * step;
    source->leaked += gained;
    return (struct holding){floor(source->leaked), source->leaked_age};
}

static struct holding queue(double capacity, double full_at, double time)
{
    double blocks = capacity * fmin(1, time / full_at);
    return (struct holding){blocks, blocks * fmin(time, full_at) / 2};
}

static struct holding sawtooth(const struct source *source, double height, double time)
{
    double teeth = 2 * pow(10, source->pace), part = fmod(time * teeth + source->phase, 1);
    return (struct holding){height * part, height * part * part / teeth / 2};
}

static struct holding harmless(struct source *source, double time, double step, uint64_t *random)
{
    double blocks = source->blocks, life = 0.05 + 0.45 * source->pace;
    struct holding held = {blocks, blocks * time};
    switch (source->shape) {
    case SHAPE_QUEUE_CACHE:
        return queue(blocks, 0.05 + 0.75 * source->pace, time);
    case SHAPE_RANDOM_CACHE:
        return (struct holding){blocks * (1 - exp(-time / life)),
                                blocks * life * (1 - exp(-time / life) * (1 + time / life))};
    case SHAPE_SAWTOOTH:
        return sawtooth(source, blocks, time);
    case SHAPE_STEPS:
        for (size_t i = 0; i < VMS_COUNT(source->steps); i++)
            if (time > source->steps[i])
                held = (struct holding){held.blocks + blocks, held.age + blocks * (time - source->steps[i])};
        return held;
    default: {
        double memory = source->shape == SHAPE_WANDER ? exp(-step / (life / 2)) : 0;
        source->level = memory * source->level + sqrt(1 - memory * memory) * vms_test_gaussian(random);
        blocks *= fmax(0, 1 + source->level / 4);
        return (struct holding){blocks, blocks / 100};
    }
    }
}

static struct vms_total advance(struct source *source, double time, double step, uint64_t *random)
{
    bool leaks = source->shape < FIRST_HARMLESS_SHAPE;
    struct holding held = leaks ? leak(source, step, random) : harmless(source, time, step, random), more = {0};
    if (source->shape == SHAPE_LEAK_IN_CHURN)
        more = sawtooth(source, source->blocks * source->phase / 3, time);
    if (source->shape == SHAPE_LEAK_IN_CACHE)
        more = queue(source->blocks * 5, 0.05 + 0.35 * source->pace, time);
    double blocks = floor(held.blocks + more.blocks), bytes = blocks * source->size;
    /* The entries of a cache differ in size. */
    if (source->shape == SHAPE_QUEUE_CACHE || source->shape == SHAPE_RANDOM_CACHE)
        bytes = fmax(0, bytes + vms_test_gaussian(random) * sqrt(blocks) * source->size / 4);
    double age_ns = blocks ? (held.age + more.age) / blocks * RUN_SECONDS * 1e9 : 0;
    return (struct vms_total){.bytes = (uint64_t)bytes, .count = (uint64_t)blocks, .mean_age_ns = (uint64_t)age_ns + 1};
}

static void add_point(struct vms_growth *growth, size_t point, double time, struct vms_total *totals)
{
    VMS_SCOPED(vms_model_deinit) struct vms_model model;
    VMS_SCOPED(vms_builder_release) struct vms_builder *builder = vms_builder_create(vms_model_init(&model, NULL));
    Vms__Header header = VMS__HEADER__INIT;
    VMS_SET(&header, time_ns, (uint64_t)(time * RUN_SECONDS * 1e9));
    vms_builder_header(builder, &header);
    vms_builder_process(builder, &(Vms__Process)VMS__PROCESS__INIT);
    for (uint32_t i = 0; i < STACKS; i++) {
        Vms__Frame frame = VMS__FRAME__INIT;
        VMS_SET(&frame, line, i + 1);
        totals[i].stack = vms_builder_stack(builder, (uint32_t[]){vms_builder_frame(builder, &frame)}, 1, 0);
    }
    for (size_t i = 0; i < STACKS; i++)
        if (totals[i].count)
            vms_builder_total(builder, &totals[i]);
    vms_builder_heap(builder, &(Vms__Heap)VMS__HEAP__INIT);
    struct vms_error err = {0};
    if (!vms_builder_end(builder, &err)) {
        fprintf(stderr, "%s\n", err.message);
        abort();
    }
    growth->consumer.add(&growth->consumer, point, &model);
}

static void count_verdicts(const struct vms_growth_run *run, const struct source *sources, struct vms_test_tally *tally)
{
    size_t leaks = 0, leading_leaks = 0;
    for (size_t i = 0; i < STACKS; i++) {
        tally->stacks[sources[i].shape]++;
        leaks += sources[i].shape < FIRST_HARMLESS_SHAPE;
    }
    bool alarm = false;
    for (size_t i = 0; i < run->rows.count; i++) {
        const struct vms_growth_row *row = &run->rows.items[i];
        enum vms_test_shape shape = sources[vms_node_frame(row->subject.process, row->subject.leaf)->line - 1].shape;
        tally->steady[shape] += row->trend == VMS_TREND_STEADY;
        alarm |= row->trend == VMS_TREND_STEADY && shape >= FIRST_HARMLESS_SHAPE;
        leading_leaks += i < leaks && shape < FIRST_HARMLESS_SHAPE;
    }
    tally->series++;
    tally->leaks_first += leading_leaks == leaks;
    tally->alarms += alarm;
}

void vms_test_judge_mix(struct vms_test_mix mix, uint64_t seed, struct vms_test_tally *tally)
{
    struct source sources[STACKS];
    size_t leaks = mix.with_leaks ? 1 + vms_test_below(&seed, 3) : 0;
    for (size_t i = 0; i < STACKS; i++) {
        uint32_t shape = i < leaks ? vms_test_below(&seed, FIRST_HARMLESS_SHAPE)
                                   : FIRST_HARMLESS_SHAPE + vms_test_below(&seed, SHAPE_COUNT - FIRST_HARMLESS_SHAPE);
        sources[i] = make_source(&seed, (enum vms_test_shape)shape);
    }
    size_t points = (size_t)between(&seed, (double)mix.least_points, (double)mix.most_points);
    bool is_thinned = vms_test_below(&seed, 2);

    struct vms_wrappers wrappers = {0};
    VMS_SCOPED(vms_growth_deinit) struct vms_growth growth;
    vms_growth_init(&growth, NULL, &wrappers);
    double before = 0;
    for (size_t point = 0; point < points; point++) {
        double time = (double)point / (double)(points - 1);
        time = is_thinned ? 1 - (1 - time) * (1 - time) : time;
        struct vms_total totals[STACKS];
        for (size_t i = 0; i < STACKS; i++) {
            totals[i] = advance(&sources[i], time, time - before, &seed);
            totals[i].mean_age_ns *= mix.with_ages;
        }
        add_point(&growth, point, time, totals);
        before = time;
    }
    vms_growth_finish(&growth);
    count_verdicts(&growth.runs.items[0], sources, tally);
}
