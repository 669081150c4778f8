/* The host's pause. The process has one. */
#ifndef SLUICE_BACKEND_HOST_PAUSE_H
#define SLUICE_BACKEND_HOST_PAUSE_H

#include "backend/host/queue.h"
#include "backend/pause.h"

/* Has the queue start no call while a higher rank holds a pause. */
void host_pause_apply(struct queue *queue, enum rank rank);

/* As the functions of `struct pause_backend`, but those that return an int return 0 or an errno. */
void host_pause_set_deadline(void *unused, int timer, int64_t deadline);
int64_t host_pause_get_deadline(void *unused, int timer);
void host_pause_add_lifts(void *unused, int rank, int count);
struct paused_time host_pause_paused_time(void *unused, int rank);
int host_pause_clear_after(int timer, struct queue *queue);
int host_pause_lift_until(int rank, struct marker *marker);

#endif
