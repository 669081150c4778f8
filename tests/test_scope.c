/* Variables that give back what they hold. */
#include "rig/rig.h"

static sluice_status hold_everything(bool fails_early)
{
    sluice_pool_options options = options_of("kind=lease size=2");
    SLUICE_SCOPED_POOL(pool);
    SLUICE_SCOPED_STREAM(stream);
    SLUICE_SCOPED_EVENT(event);
    assert_ok(sluice_pool_create(&options, &pool));
    for (int i = 0; i < 3; i++) {
        SLUICE_SCOPED_LEASE(lease);
        SLUICE_SCOPED_EXEC(exec);
        assert_ok(sluice_acquire(pool, SLUICE_NORMAL, PATIENCE_US, &lease));
        if (fails_early)
            return sluice_exec_open(pool, (sluice_priority)7, SLUICE_NO_WAIT, &exec);
        assert_ok(sluice_exec_open(pool, SLUICE_NORMAL, PATIENCE_US, &exec));
        assert_int_equal(stats_of(pool, SLUICE_NORMAL).leased, 2);
    }
    assert_ok(sluice_stream_create(world.device, 0, 0, &stream));
    return sluice_event_create(world.device, SLUICE_EVENT_BLOCKING, &event);
}

/* A reset is refused while anything lives on the device. */
TEST(everything_is_given_back_on_each_way_out_and_the_message_survives)
{
    assert_ok(hold_everything(false));
    assert_ok(sluice_device_reset(world.device));
    assert_fails(hold_everything(true), SLUICE_ERR_INVALID, "not a priority");
    assert_ok(sluice_device_reset(world.device));
}

int main(int argc, char **argv)
{
    rig_start(argc, argv);
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(everything_is_given_back_on_each_way_out_and_the_message_survives)};
    return RUN(tests);
}
