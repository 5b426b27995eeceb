/* What each candidate expects of an observation. */
#ifndef DPT_FORECAST_H
#define DPT_FORECAST_H

#include "dpt_observe.h"

/* One channel, at the severity that was asked for. */
typedef struct {
    float effect;    /* the residual that the candidate would cause */
    float signature; /* and how it grows with the severity */
    float variance;  /* of what it leaves unexplained */
} dpt_forecast_t;

/* Fills in one forecast for each channel. `arrived` is, for each filter, the share of a change in
 * its input at the onset that has reached it. */
DPT_API void dpt_forecast(const dpt_model_t *model, const DPT_ROM dpt_candidate_t *candidate,
                          const dpt_observation_t *seen, const float *arrived, float severity,
                          dpt_forecast_t *forecasts);

#endif
