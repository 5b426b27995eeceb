/* The fault bank: the part of a model that names causes. docs/faults.md explains the method.
 *
 * A candidate is one way in which the residuals could come about, with one free number, its
 * severity. Every candidate says that each output's residual is `base + severity * signature`. */
#ifndef DPT_BANK_H
#define DPT_BANK_H

#include "dpt_config.h"

#define DPT_BLOCK 4u /* samples that are averaged into one observation */
#define DPT_FREEDOM 4.0f /* errors follow Student's t with these degrees of freedom */
#define DPT_FAR_INPUT 3.0f /* scaled: a whole healthy range outside it, so no operating point */
#define DPT_MAX_CANDIDATES ((2u * (DPT_MAX_INPUTS + DPT_MAX_OUTPUTS)) + DPT_MAX_HEADS)
#define DPT_NO_HEAD 0xFFFFFFFFu

/* A gain and an offset are derived from the healthy network. A head was fitted to a fault. */
#define DPT_KIND_GAIN 0u
#define DPT_KIND_OFFSET 1u
#define DPT_KIND_HEAD 2u

typedef struct {
    uint32_t candidate_count;
    uint32_t cause_count;
    uint32_t head_count;
    uint32_t term_count;
    uint32_t coefficient_count;
    uint32_t round_steps; /* the steps over which one observation is weighed; at least DPT_BLOCK */
    float keep;           /* the share of the evidence that outlives each round */
    float temper;         /* what one observation is worth, since they are not independent */
} dpt_bank_t;

/* One for each output: its healthy residual at rest, in scaled units. */
typedef struct {
    float spread;    /* of a block's mean */
    float roughness; /* the mean size of its second difference */
} dpt_noise_t;

/* In the order of their causes. */
typedef struct {
    uint32_t kind;
    uint32_t cause;
    uint32_t index;    /* of the signal, or of the head */
    uint32_t step;     /* the step of the round in which it is weighed; never falls */
    uint32_t handicap; /* -log2 of its prior odds, in DPT_BIT */
    float least;       /* severity */
    float most;
    float firmness;  /* the share of its precision that the severity keeps when pulled towards 0 */
    float size_base; /* the size that is reported is size_base + severity * size_scale */
    float size_scale;
} dpt_candidate_t;

/* A fault at one strength, which is severity 1. Severity 0 is the next milder head, or health.
 *
 * Its coefficients are, for each output, one for each term and then the spread that it leaves;
 * and last the level and the spread of the roughness. */
typedef struct {
    uint32_t terms_at;
    uint32_t term_count;
    uint32_t coefficients_at;
    uint32_t milder_at; /* or DPT_NO_HEAD */
    uint32_t only_high; /* bit o: the fault raises output o and never lowers it */
    uint32_t only_low;
    uint32_t always_far; /* bit i: the fault takes input i beyond DPT_FAR_INPUT */
    uint32_t never_far;
    uint32_t leeway; /* what it may lose to the leader in a round unpunished, in DPT_BIT */
    float misfit;    /* the share of its effect by which the head may be wrong */
    float bend;      /* and of its signature, halfway between the strengths that were taught */
} dpt_head_t;

/* clamp(sources[source] - sources[less] - start, 0, length). The sources are the features, the
 * predictions, and a zero. */
typedef struct {
    uint32_t source;
    uint32_t less;
    float start;
    float length;
} dpt_ramp_t;

/* The product of two ramps. */
typedef struct {
    dpt_ramp_t first;
    dpt_ramp_t second;
} dpt_term_t;

#define DPT_MAX_TERMS 12u /* of one head */
#define DPT_HEAD_COEFFICIENTS(outputs, terms) (((outputs) * ((terms) + 1u)) + 2u)

#endif
