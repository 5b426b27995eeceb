/* Opening a model image: the form in which a model reaches a monitor that was built without it.
 *
 * Nothing in an image is trusted. Once it opens, no table index in it leads outside the image or
 * outside this build's capacities. */
#ifndef DPT_IMAGE_H
#define DPT_IMAGE_H

#include "dpt_model.h"

typedef enum {
    DPT_IMAGE_OK = 0,
    DPT_IMAGE_DAMAGED = 1,
    DPT_IMAGE_OTHER_VERSION = 2,
    DPT_IMAGE_TOO_LARGE = 3,
    DPT_IMAGE_OTHER_KERNEL = 4
} dpt_image_result_t;

/* Points `model` into `image`, which is aligned to 4 bytes and outlives it. `room_bytes` may be
 * read, and may be more than the image takes. */
DPT_API dpt_image_result_t dpt_image_open(dpt_model_t *model, const DPT_ROM void *image,
                                          uint32_t room_bytes);

#endif
