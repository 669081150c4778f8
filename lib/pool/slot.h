/* The life of a lease pool's stream.
 *
 *     ready --acquire--> leased --release--> draining --its work ended--> ready
 *                           \--finish, release_idle--------------------/
 *
 * A slot's word holds its state, its generation and SLOT_FAST. With that bit set, any thread may swap the
 * word between ready and leased without the lock; with it clear, the word changes only under the lock.
 *
 * Only slots on the ready list have the bit, and a fast acquire leaves its slot on that list. Whoever
 * takes a slot off the list clears the bit, so if it was leased its holder will come through the lock to
 * put it back. Two things follow, neither needing a scan of the pool:
 *   - every ready slot is on the list;
 *   - an acquire waits only after emptying the list, so then no fast path works. No release can miss a
 *     waiter, and no newcomer can overtake one.
 */
#ifndef SLUICE_POOL_SLOT_H
#define SLUICE_POOL_SLOT_H

#include "pool/pool.h"

enum slot_state {
    SLOT_READY = 1,
    SLOT_LEASED,
    SLOT_DRAINING
};

#define SLOT_STATE_MASK UINT64_C(3)
#define SLOT_FAST UINT64_C(4)

/* Queries of one piece of work that have failed in a row. */
struct failure_run {
    int64_t since;
    int count;
};

struct slot {
    alignas(CACHE_LINE_PAIR) _Atomic uint64_t word;

    /* Who took it last, and when. Only that holder writes these, and `signed_generation` last. */
    _Atomic int holder;
    _Atomic int64_t leased_at;
    _Atomic uint64_t signed_generation;

    /* The rest is under the lock. */
    struct link link;
    struct list *list; /* The one that it is on, if any. */
    struct lane *lane;
    int64_t since; /* When it was leased or released, if that is being timed; else 0. */
    struct failure_run failures;
    bool awaits_host_function;
    bool host_function_ran;
};

static inline enum slot_state slot_state_of(uint64_t word)
{
    return (enum slot_state)(word & SLOT_STATE_MASK);
}

static inline uint32_t slot_index(const struct slot *slot)
{
    return (uint32_t)(slot - slot->lane->slots);
}

static inline sluice_stream slot_stream(const struct slot *slot)
{
    return lane_stream(slot->lane, slot_index(slot));
}

/* NULL for NULL. */
static inline struct slot *slot_at(struct link *link)
{
    return link ? CONTAINER_OF(link, struct slot, link) : NULL;
}

/* NULL if the token's index is not one of the pool's. */
static inline struct slot *slot_of_lease(const sluice_lease *lease)
{
    struct lane *lane = lane_of_lease(lease);
    uint64_t index = lease->token & TOKEN_INDEX_MASK;
    return index < lane->capacity ? &lane->slots[index] : NULL;
}

/* ---- The fast paths ---- */

/* Release: pairs with the acquire in describe_slot(), which must not give a new lease an old one's age. */
static FAST_PATH void slot_sign(struct slot *slot, uint64_t generation, int holder, int64_t now)
{
    atomic_store_explicit(&slot->holder, holder, memory_order_relaxed);
    atomic_store_explicit(&slot->leased_at, now, memory_order_relaxed);
    atomic_store_explicit(&slot->signed_generation, generation, memory_order_release);
}

/* Tries the slot that this thread leased last. That is only a hint: anyone else may take the slot. */
static FAST_PATH bool slot_acquire_fast(struct lane *lane, sluice_lease *lease)
{
    if (UNLIKELY(!process_known_thread_id))
        return false;
    uint32_t index = atomic_load_explicit(&lane_own_cursor(lane)->position, memory_order_relaxed);
    struct slot *slot = &lane->slots[index];
    uint64_t generation = atomic_load_explicit(&slot->word, memory_order_relaxed) & GENERATION_MASK;
    uint64_t ready = generation | SLOT_READY | SLOT_FAST;
    generation += GENERATION_STEP;
    /* Acquire: pairs with the release in slot_release_fast() or slot_make_ready(), so we see the previous
     * holder's writes. */
    if (UNLIKELY(!atomic_compare_exchange_strong_explicit(&slot->word, &ready,
                                                          generation | SLOT_LEASED | SLOT_FAST,
                                                          memory_order_acquire, memory_order_relaxed)))
        return false;
    *lease = lane_lease(lane, index, generation);
    slot_sign(slot, generation, process_known_thread_id, clock_roughly());
    return true;
}

/* Once the swap is done the pool may be destroyed, so nothing of it is touched afterwards. */
static FAST_PATH bool slot_release_fast(const sluice_lease *lease)
{
    struct slot *slot = slot_of_lease(lease);
    uint64_t generation = lease->token & GENERATION_MASK;
    uint64_t leased = generation | SLOT_LEASED | SLOT_FAST;
    /* Release: pairs with the acquire in slot_acquire_fast() or slots_take_ready(). */
    return LIKELY(slot &&
                  atomic_load_explicit(&lane_of_lease(lease)->route, memory_order_relaxed) == ROUTE_LEASE) &&
           atomic_compare_exchange_strong_explicit(&slot->word, &leased, generation | SLOT_READY | SLOT_FAST,
                                                   memory_order_release, memory_order_relaxed);
}

/* Whether the lease is the slot's present one. Needs no lock. */
bool slot_is_held_by(const struct slot *slot, const sluice_lease *lease);

/* ---- Under the lock ---- */

/* Adds a new stream to the lane, as ready. */
void slots_add(struct lane *lane, void *native);

/* Moves the slot to the back of `list`, or off all lists if that is NULL. */
void slot_move(struct slot *slot, struct list *list);

/* A ready slot, on no list and closed to the fast paths; NULL if there is none. */
struct slot *slots_take_ready(struct lane *lane);

sluice_lease slot_grant(struct slot *slot, int holder);

/* Ends the lease, leaving the slot draining and on no list. False if the lease is stale. */
bool slot_take_back(struct slot *slot, const sluice_lease *lease);

/* Notes that a slot which was just taken back has work pending. */
void slot_begin_draining(struct slot *slot);

enum slot_place {
    /* Taken next, which keeps a large pool's traffic on a few streams that are warm in the caches. */
    PLACE_FRONT,
    /* Taken last, since the thread that gave it back will probably want it again. */
    PLACE_BACK
};

/* Puts an idle slot on the ready list. Serve the waiters before unlocking. */
void slot_make_ready(struct slot *slot, enum slot_place place);

/* Turns every ready slot into a draining one. */
void slots_doubt_ready(struct lane *lane);

/* Closes the lane to the fast paths, and returns how many leases are out. */
uint32_t slots_freeze(struct lane *lane);

/* Opens it again, unless it is halted. */
void slots_thaw(struct lane *lane);

#endif
