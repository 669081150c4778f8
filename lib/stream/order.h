/* Ordering work: placing events on streams, and waiting for them. These calls know of recorders and of the
 * pause, so that their callers need not. `action` is for the message. */
#ifndef SLUICE_STREAM_ORDER_H
#define SLUICE_STREAM_ORDER_H

#include "record/recorder.h"

/* ---- Streams ---- */

/* SLUICE_ERR_BUSY while the program is capturing the stream. A record of our own does not count. */
sluice_status stream_check_uncaptured(sluice_stream stream, const char *action);

/* As DEVICE_CALL, for a function that queues work on a stream. */
#define STREAM_CALL(stream, action, function, ...)                                                           \
    __extension__({                                                                                          \
        struct recorder *recording = recorder_of(stream);                                                    \
        sluice_status queued = recording ? recorder_enter(recording) : SLUICE_OK;                            \
        if (queued == SLUICE_OK) {                                                                           \
            queued = DEVICE_CALL((stream).device, action, function, (stream).native, __VA_ARGS__);           \
            queued = recording ? recorder_leave(recording, queued) : queued;                                 \
        }                                                                                                    \
        queued;                                                                                              \
    })

/* Does nothing unless the stream records. */
sluice_status stream_submit(sluice_stream stream);

sluice_status stream_query(sluice_stream stream, const char *action);
sluice_status stream_sync(sluice_stream stream, const char *action);

/* Makes a stream wait. The event may be moved or dropped afterwards. */
sluice_status stream_wait(sluice_stream waiter, struct cached_event *event, const char *action);

/* ---- Events. Each of the first two has placed it if its status lets go. ---- */

/* A new event at the stream's present end, for the length of one wait or ordering. NULL on failure. */
sluice_status event_place_briefly(sluice_stream stream, const char *action, struct cached_event **event);

/* Moves an event that its owner keeps to the stream's present end. It gets a new one if *event is NULL, or if
 * a backlog still needs the old one. */
sluice_status event_move(sluice_stream stream, enum placing placing, const char *action,
                         struct cached_event **event);

/* It submits nothing. */
sluice_status event_query(struct cached_event *event, const char *action);

/* On the calling thread. This and the next two submit the record that the event follows, as its
 * holder may. */
sluice_status event_wait(struct cached_event *event, int64_t timeout_us, const char *action);

/* Has the driver get it now, whatever isolation says. */
sluice_status event_flush(struct cached_event *event);

/* As event_wait(), with the pauses in its way lifted meanwhile. The thread acts for `waiter`, which may
 * be empty. */
sluice_status event_wait_lifting(struct cached_event *event, sluice_stream waiter, int64_t timeout_us,
                                 const char *action);

#endif
