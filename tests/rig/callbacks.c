#include "callbacks.h"

#include <limits.h>

void do_nothing(void *arg)
{
    (void)arg;
}

void count_call(void *calls)
{
    ++*(atomic_int *)calls;
}

void note_granted(sluice_status status, sluice_lease lease, void *outcome)
{
    static atomic_int places;
    struct outcome *self = outcome;
    self->status = status;
    self->lease = lease;
    self->thread = pthread_self();
    self->place = ++places;
    (void)snprintf(self->message, sizeof self->message, "%s", sluice_last_error());
    if (self->hook)
        self->hook(self);
    self->calls++;
}

void note_done(sluice_status status, void *outcome)
{
    note_granted(status, (sluice_lease){0}, outcome);
}

int pump(sluice_pool *pool, const struct outcome *outcome)
{
    if (options_in_force(pool).delivery == SLUICE_DELIVERY_POLL)
        assert_ok(sluice_pool_dispatch(pool, INT_MAX, NULL));
    return outcome->calls;
}

sluice_status await(sluice_pool *pool, const struct outcome *outcome)
{
    assert_eventually(pump(pool, outcome) > 0);
    assert_int_equal(outcome->calls, 1);
    return outcome->status;
}

void assert_not_called(sluice_pool *pool, const struct outcome *outcome)
{
    for (int i = 0; i < 20; i++) {
        assert_int_equal(pump(pool, outcome), 0);
        rig_pause();
    }
}
