#include "pool/seat.h"

#include "base/process.h"

#include <pthread.h>
#include <sys/mman.h>

enum {
    SEATS = 4096
};

#define NOBODY UINT64_MAX

FAST_THREAD_LOCAL struct seat_holder seat_holder = {.identity = NOBODY};

/* Under the process lock, which also orders one holder's writes to a seat before the next one's. */
static uint16_t vacated[SEATS];
static uint32_t vacated_count;
static uint32_t never_used = 1;
static uint64_t last_identity;
static pthread_key_t exit_key;
static bool have_exit_key;

static void vacate(void *unused)
{
    (void)unused;
    process_lock();
    vacated[vacated_count++] = (uint16_t)(seat_holder.offset / sizeof(struct seat));
    process_unlock();
    seat_holder = (struct seat_holder){.identity = NOBODY};
}

bool seat_take(void)
{
    if (seat_holder.offset != 0 || seat_holder.was_refused)
        return seat_holder.offset != 0;

    process_lock();
    if (!have_exit_key)
        have_exit_key = pthread_key_create(&exit_key, vacate) == 0;
    bool granted = have_exit_key && (vacated_count > 0 || never_used < SEATS) &&
                   pthread_setspecific(exit_key, &seat_holder) == 0;
    if (granted) {
        seat_holder.offset =
            sizeof(struct seat) * (vacated_count > 0 ? vacated[--vacated_count] : never_used++);
        seat_holder.identity = ++last_identity;
    }
    process_unlock();
    seat_holder.was_refused = !granted;
    return granted;
}

uint32_t seat_count(void)
{
    process_lock();
    uint32_t count = never_used;
    process_unlock();
    return count;
}

struct seat *seat_table_create(void)
{
    void *table =
        mmap(NULL, SEATS * sizeof(struct seat), PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    return table == MAP_FAILED ? NULL : table;
}

void seat_table_destroy(struct seat *table)
{
    if (table)
        munmap(table, SEATS * sizeof(struct seat));
}
