/* Copies and fills, checked and queued. */
#ifndef SLUICE_LIB_TRANSFER_H
#define SLUICE_LIB_TRANSFER_H

#include "stream.h"

/* `function` is the public one, for messages. */
sluice_status transfer_copy(const char *function, sluice_stream stream, struct transfer transfer);
sluice_status transfer_fill(const char *function, sluice_stream stream, struct transfer transfer);

#endif
