/* Marks: native events that the library records for its own use. */
#ifndef SLUICE_LIB_MARK_H
#define SLUICE_LIB_MARK_H

#include "device.h"

/* Moves the mark to the stream's present end, first getting one if it is NULL. `action` is for the message.
 */
sluice_status mark_move(sluice_stream stream, const char *action, void **event);

/* It may be NULL, and need not have been reached. */
void mark_drop(sluice_device *device, void *event);

/* Destroys the dropped marks that were kept for reuse. */
void marks_discard(sluice_device *device);

#endif
