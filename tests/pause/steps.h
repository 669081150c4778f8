/* Steps that the tests of isolation=pause take. */
#ifndef TESTS_PAUSE_STEPS_H
#define TESTS_PAUSE_STEPS_H

#include "../rig/callbacks.h"

/* Well within the pools' limit, so that the limit is never what lets a test go on. */
#define BEFORE_THE_LIMIT_US INT64_C(5000000)

#define EACH_KIND "kind=ring", "kind=lease"

/* As rig_start_with_executors(), and makes the pool through which the steps below watch the device. */
void start_watching(int argc, char **argv);

/* With the longest limit and the whole share, unless `text` says otherwise. */
sluice_status try_pausing_pool(const char *text, sluice_pool **pool);
sluice_pool *make_pausing_pool(const char *text);

/* Queues a kernel that ends at once, or on the host a function. */
void send_short_work(sluice_stream stream);

/* Of the watching pool, which has no isolation. */
sluice_stream lower_stream(void);
int64_t paused_us(void);

/* A GPU's pause has gaps, so there it asks `holds` again after each. */
bool holds_between_gaps(bool (*holds)(void *), void *arg);

/* Whether new lower work stays unstarted while the paused time grows. That work is left queued. */
bool is_paused(void);

/* Whether lower work soon runs while the paused time stands still. */
bool resumes(void);

#define assert_paused() assert_true(is_paused())
#define assert_resumes() assert_true(resumes())

#endif
