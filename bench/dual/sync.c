/* A dual buffer's sync beside a raw copy of the same pinned and device memory. Prints Markdown. */
#include "../common.h"

#include <stdio.h>

enum {
    COPIES = 4,
    IDLE_SYNCS = 100000
};

struct subject {
    sluice_exec exec;
    sluice_dual *dual;
    sluice_view_u8 sides[2];
    sluice_side to;
};

static int64_t time_copies(void *context, int way)
{
    const struct subject *s = context;
    const sluice_side from = s->to == SLUICE_HOST_SIDE ? SLUICE_DEVICE_SIDE : SLUICE_HOST_SIDE;
    int64_t elapsed = 0;
    for (int i = 0; i < COPIES; i++) {
        if (way == 0)
            CHECK_SLUICE(sluice_dual_modify(s->dual, sluice_on_side(from),
                                            from == SLUICE_HOST_SIDE ? NULL : &s->exec));
        int64_t start = now_ns();
        if (way == 0) {
            CHECK_SLUICE(sluice_dual_sync(s->dual, sluice_on_side(s->to), &s->exec));
        } else {
            CHECK_CUDA(
                cudaMemcpyAsync(s->sides[s->to].data, s->sides[from].data, (size_t)s->sides[0].rows,
                                from == SLUICE_HOST_SIDE ? cudaMemcpyHostToDevice : cudaMemcpyDeviceToHost,
                                s->exec.stream.native));
        }
        /* A sync to the host has waited already. */
        if (way != 0 || s->to == SLUICE_DEVICE_SIDE)
            CHECK_CUDA(cudaStreamSynchronize(s->exec.stream.native));
        elapsed += now_ns() - start;
    }
    return elapsed;
}

static double idle_sync_ns(const struct subject *s)
{
    int64_t start = now_ns();
    for (int i = 0; i < IDLE_SYNCS; i++)
        CHECK_SLUICE(sluice_dual_sync(s->dual, sluice_on_side(s->to), &s->exec));
    return (double)(now_ns() - start) / IDLE_SYNCS;
}

int main(void)
{
    sluice_device_properties properties;
    open_gpu(&properties);
    sluice_pool *pool = create_pool("size=1");
    struct subject s;
    CHECK_SLUICE(sluice_exec_open(pool, SLUICE_NORMAL, SLUICE_FOREVER, &s.exec));
    printf("%s\n\n| MiB | To | Sync GB/s | Raw GB/s | Share | Nothing to do, ns |\n"
           "| ---: | --- | ---: | ---: | ---: | ---: |\n",
           properties.name);
    for (int64_t bytes = 1 << 20; bytes <= 256 << 20; bytes *= 16) {
        CHECK_SLUICE(sluice_dual_create(&s.exec, SLUICE_DUAL_SEPARATE, SLUICE_U8, bytes, 1, &s.dual));
        for (sluice_side side = SLUICE_HOST_SIDE; side <= SLUICE_DEVICE_SIDE; side++)
            CHECK_SLUICE(sluice_dual_view(s.dual, sluice_on_side(side), &s.sides[side]));
        for (int64_t i = 0; i < bytes; i++)
            s.sides[SLUICE_HOST_SIDE].data[i] = (uint8_t)(i * 2654435761 >> 16);
        for (int i = 0; i < 2; i++) {
            s.to = i == 0 ? SLUICE_DEVICE_SIDE : SLUICE_HOST_SIDE;
            struct standing standing = race(time_copies, &s, 2, 21);
            printf("| %d | %s | %.2f | %.2f | %.1f%% | %.0f |\n", (int)(bytes >> 20),
                   i == 0 ? "device" : "host", (double)bytes * COPIES / standing.own_ns,
                   (double)bytes * COPIES / standing.peer_ns, 100 * standing.peer_ns / standing.own_ns,
                   idle_sync_ns(&s));
        }
        CHECK_SLUICE(sluice_dual_destroy(s.dual, &s.exec));
    }
    CHECK_SLUICE(sluice_exec_finish(&s.exec));
    CHECK_SLUICE(sluice_pool_destroy(pool));
    return 0;
}
