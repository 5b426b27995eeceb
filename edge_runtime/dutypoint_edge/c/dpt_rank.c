#include "dpt_rank.h"

#include "dpt_bits.h"

#define DPT_UNKNOWN_HANDICAP ((int32_t)3 * DPT_ONE_BIT)
#define DPT_WRONG_SIGN ((int32_t)8 * DPT_ONE_BIT)

/* A cause with at least a fifth of the leader's odds is named with it. */
#define DPT_ALIKE ((int32_t)9511)

/* What is claimed of any answer: a bank cannot rule out a cause that mimics one of its own. */
#define DPT_SUREST 0.99f

static int32_t dpt_rank_candidate(const dpt_model_t *model, const dpt_standings_t *standings,
                                  uint32_t index)
{
    const DPT_ROM dpt_candidate_t *candidate = &model->candidates[index];
    int32_t cost = standings->candidates[index].cost + (int32_t)candidate->handicap;
#if DPT_MAX_HEADS > 0
    if (candidate->kind == DPT_KIND_HEAD) {
        const DPT_ROM dpt_head_t *head = &model->heads[candidate->index];
        if (((head->only_high & standings->unknown.low) |
             (head->only_low & standings->unknown.high)) != 0u) {
            cost += DPT_WRONG_SIGN;
        }
    }
#endif
    return cost;
}

DPT_API dpt_place_t dpt_rank_cause(const dpt_model_t *model, const dpt_standings_t *standings,
                                   uint32_t *next)
{
    const uint32_t cause = model->candidates[*next].cause;
    dpt_place_t best = {*next, INT32_MAX};
    while ((*next < model->header->bank.candidate_count) &&
           (model->candidates[*next].cause == cause)) {
        const int32_t cost = dpt_rank_candidate(model, standings, *next);
        if (cost < best.cost) {
            best.candidate = *next;
            best.cost = cost;
        }
        (*next)++;
    }
    return best;
}

DPT_API int32_t dpt_rank_unknown(const dpt_standings_t *standings)
{
    return standings->unknown.cost + DPT_UNKNOWN_HANDICAP;
}

/* Keeps `leaders` in order. Of two that tie, the earlier cause stays ahead. */
static void dpt_rank_insert(dpt_place_t *leaders, dpt_place_t place)
{
    uint32_t at = DPT_MAX_GROUP;
    while ((at > 0u) && (place.cost < leaders[at - 1u].cost)) {
        at--;
        leaders[at + 1u] = leaders[at];
    }
    leaders[at] = place;
}

DPT_API void dpt_rank(const dpt_model_t *model, const dpt_standings_t *standings,
                      dpt_diagnosis_t *diagnosis)
{
    const int32_t unknown = dpt_rank_unknown(standings);
    dpt_place_t leaders[DPT_MAX_GROUP + 1u]; /* the last takes what drops out */
    int32_t least = unknown;
    uint32_t total = dpt_odds(0);
    uint32_t next = 0u;
    for (uint32_t k = 0u; k < DPT_MAX_GROUP; k++) {
        leaders[k].candidate = 0u;
        leaders[k].cost = INT32_MAX;
        diagnosis->causes[k] = 0u;
    }
    while (next < model->header->bank.candidate_count) {
        const dpt_place_t place = dpt_rank_cause(model, standings, &next);
        if (place.cost < least) {
            total = (total >> 10u) * (dpt_odds(least - place.cost) >> 10u);
            least = place.cost;
        }
        total += dpt_odds(place.cost - least);
        dpt_rank_insert(leaders, place);
    }

    uint32_t named = dpt_odds(0);
    diagnosis->count = 0u;
    diagnosis->size = 0.0f;
    if (least < unknown) {
        const DPT_ROM dpt_candidate_t *first = &model->candidates[leaders[0].candidate];
        const float severity = standings->candidates[leaders[0].candidate].severity;
        diagnosis->size = first->size_base + (severity * first->size_scale);
        named = 0u;
        for (uint32_t k = 0u; (k < DPT_MAX_GROUP) && (leaders[k].cost <= (least + DPT_ALIKE));
             k++) {
            diagnosis->causes[k] = (uint8_t)model->candidates[leaders[k].candidate].cause;
            diagnosis->count++;
            named += dpt_odds(leaders[k].cost - least);
        }
    }
    diagnosis->confidence = dpt_min((float)named / (float)total, DPT_SUREST);
}
