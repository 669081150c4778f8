#include "record/holdoff.h"

#include "base/clock.h"
#include "base/process.h"

void holdoff_begin(struct holdoff *holdoff, void *stream, int64_t now)
{
    int64_t allowed = holdoff->next_allowed, ends = now + HOLDOFF_US;
    if (now < allowed || !atomic_compare_exchange_strong(&holdoff->next_allowed, &allowed, ends + HOLDOFF_US))
        return;
    holdoff->stream = stream;
    holdoff->thread = process_thread_id();
    holdoff->began = now;
    holdoff->ends = ends;
}

void holdoff_end(struct holdoff *holdoff, const void *stream, int64_t now)
{
    if (holdoff->stream == stream && now < atomic_exchange(&holdoff->ends, 0))
        holdoff->next_allowed = now + (now - holdoff->began);
}

bool holdoff_is_on(const struct holdoff *holdoff)
{
    int64_t ends = holdoff->ends;
    return ends != 0 && clock_now() < ends;
}

void holdoff_wait(struct holdoff *holdoff)
{
    for (int64_t ends = holdoff->ends; holdoff_is_on(holdoff) && holdoff->ends == ends;)
        if (holdoff->thread == process_thread_id())
            holdoff_end(holdoff, holdoff->stream, clock_now());
}
