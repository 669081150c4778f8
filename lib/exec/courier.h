/* Copies for a caller that has no stream on the device. Each device has one stream for them, made at first
 * use. */
#ifndef SLUICE_EXEC_COURIER_H
#define SLUICE_EXEC_COURIER_H

#include "device.h"

/* Returns when the copy has ended. The caller is a resident of the device. */
sluice_status courier_copy(sluice_device *device, struct transfer transfer);

#endif
