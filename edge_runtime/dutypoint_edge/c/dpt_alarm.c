#include "dpt_alarm.h"

#include "dpt_float.h"

#define DPT_DEADBAND 0.7f /* an alarm stands until its test falls to this share of the limit */
#define DPT_AT_REST 0.3f  /* under this share of its limit a test dates no onset */
#define DPT_CLIP 2.0f     /* a sample counts for at most this many crossing limits */
#define DPT_MOST_RELAPSES 6u
#define DPT_RELAPSE_WITHIN 32u /* off-delays */

/* What the tests say of one sample. */
typedef struct {
    float threshold; /* the share of its limit at which a test holds */
    bool holds;
    uint32_t age; /* from the quickest test that holds, or else the quickest not at rest */
} dpt_tests_t;

static void dpt_test(dpt_tests_t *tests, uint32_t *age, float statistic, float limit)
{
    *age = (statistic > (DPT_AT_REST * limit)) ? dpt_count_up(*age, 1u) : 0u;
    if (!tests->holds && (*age > 0u)) {
        tests->holds = statistic > (tests->threshold * limit);
        if (tests->holds || (tests->age == 0u)) {
            tests->age = *age;
        }
    }
}

static void dpt_tests_rest(dpt_alarm_t *alarm)
{
    for (uint32_t k = 0u; k < DPT_TRENDS; k++) {
        alarm->trends[k] = 0.0f;
        alarm->margins[k] = 0.0f;
        alarm->trend_ages[k] = 0u;
    }
    alarm->roughness = 0.0f;
    alarm->roughness_age = 0u;
    alarm->level = 0.0f;
}

static uint32_t dpt_off_delay(const DPT_ROM dpt_limits_t *limits, const dpt_alarm_t *alarm)
{
    return limits->off_delay << alarm->relapses;
}

static void dpt_alarm_raise(const DPT_ROM dpt_limits_t *limits, dpt_alarm_t *alarm, uint32_t age)
{
    if (!alarm->active) {
        const bool relapse =
            alarm->cleared && ((alarm->quiet / DPT_RELAPSE_WITHIN) < dpt_off_delay(limits, alarm));
        if (!relapse) {
            alarm->relapses = 0u;
        } else if (alarm->relapses < DPT_MOST_RELAPSES) {
            alarm->relapses++;
        } else {
            /* the off-delay is at its longest */
        }
        alarm->active = true;
        alarm->age = age;
    }
    alarm->quiet = 0u;
}

static bool dpt_crossed(const DPT_ROM dpt_limits_t *limits, dpt_alarm_t *alarm, float residual,
                        float limit)
{
    alarm->crossings = (dpt_abs(residual) > limit) ? dpt_count_up(alarm->crossings, 1u) : 0u;
    return alarm->crossings >= limits->on_delay;
}

/* The slow means would remember a large fault long after its end. It has ended when the quick mean
 * is back at rest, and further from the fault's level than noise could carry it. */
static bool dpt_fault_has_ended(const dpt_alarm_t *alarm, float quick_limit)
{
    return (alarm->trend_ages[0] == 0u) && (dpt_abs(alarm->level - alarm->trends[0]) > quick_limit);
}

DPT_API void dpt_alarm_step(const DPT_ROM dpt_limits_t *limits, dpt_alarm_t *alarm, float residual,
                            float margin)
{
    const float crossing = limits->crossing + margin;
    const float clip = DPT_CLIP * crossing;
    const float clipped = dpt_clamp(residual, -clip, clip);
    dpt_tests_t tests;
    tests.threshold = alarm->active ? DPT_DEADBAND : 1.0f;
    tests.holds = dpt_crossed(limits, alarm, residual, crossing);
    tests.age = alarm->crossings;

    /* A run of crossings shorter than the on-delay may be a glitch, so the means wait. */
    if (tests.holds || (alarm->crossings == 0u) || alarm->active) {
        const float scatter = dpt_min(dpt_abs(clipped - alarm->trends[0]), crossing);
        float rate = DPT_TREND_RATE;
        for (uint32_t k = 0u; k < DPT_TRENDS; k++) {
            alarm->trends[k] = dpt_follow(alarm->trends[k], clipped, rate);
            alarm->margins[k] = dpt_follow(alarm->margins[k], margin, rate);
            dpt_test(&tests, &alarm->trend_ages[k], dpt_abs(alarm->trends[k]),
                     limits->trends[k] + alarm->margins[k]);
            rate *= DPT_TREND_STEP;
        }
        alarm->roughness =
            dpt_follow(alarm->roughness, scatter - limits->usual_roughness, DPT_ROUGHNESS_RATE);
        dpt_test(&tests, &alarm->roughness_age, alarm->roughness, limits->roughness + margin);
    }

    alarm->unsure = 0u;
    dpt_alarm_wait(alarm, 1u);
    if (tests.holds) {
        alarm->level = alarm->active
                           ? dpt_follow(alarm->level, clipped, DPT_TREND_RATE * DPT_TREND_STEP)
                           : clipped;
        dpt_alarm_raise(limits, alarm, tests.age);
        if (dpt_fault_has_ended(alarm, limits->trends[0] + margin) && (alarm->crossings == 0u)) {
            dpt_tests_rest(alarm);
        }
    } else {
        alarm->quiet = dpt_count_up(alarm->quiet, 1u);
        if (alarm->active && (alarm->quiet > dpt_off_delay(limits, alarm))) {
            alarm->active = false;
            alarm->cleared = true;
        }
        if (!alarm->active) {
            alarm->age = tests.age;
        }
    }
}

DPT_API bool dpt_alarm_step_unsure(const DPT_ROM dpt_limits_t *limits, dpt_alarm_t *alarm,
                                   float residual, float margin)
{
    dpt_alarm_wait(alarm, 1u);
    if (dpt_crossed(limits, alarm, residual, limits->crossing + margin)) {
        dpt_alarm_raise(limits, alarm, alarm->crossings);
        alarm->level = residual;
        alarm->unsure = 0u;
    } else {
        alarm->unsure = dpt_count_up(alarm->unsure, 1u);
    }
    if (!alarm->active) {
        alarm->age = alarm->crossings;
    }
    return alarm->active && (alarm->unsure <= dpt_off_delay(limits, alarm));
}

DPT_API void dpt_alarm_wait(dpt_alarm_t *alarm, uint32_t samples)
{
    if (alarm->active) {
        alarm->age = dpt_count_up(alarm->age, samples);
    }
}

DPT_API void dpt_alarm_reset(dpt_alarm_t *alarm)
{
    dpt_tests_rest(alarm);
    alarm->crossings = 0u;
    alarm->age = 0u;
    alarm->quiet = 0u;
    alarm->unsure = 0u;
    alarm->relapses = 0u;
    alarm->cleared = false;
    alarm->active = false;
}
