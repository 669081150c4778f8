#include "record/holdoff.h"

#include "base/clock.h"

void holdoff_begin(struct holdoff *holdoff, int64_t now)
{
    int64_t last = holdoff->began;
    if (now - last >= INT64_C(2) * HOLDOFF_US && atomic_compare_exchange_strong(&holdoff->began, &last, now))
        holdoff->ends = now + HOLDOFF_US;
}

void holdoff_end(struct holdoff *holdoff)
{
    holdoff->ends = 0;
}

void holdoff_wait(const struct holdoff *holdoff)
{
    for (int64_t ends = holdoff->ends; ends != 0 && holdoff->ends == ends && clock_now() < ends;) {
    }
}
