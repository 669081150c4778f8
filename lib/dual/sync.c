/* Keeping the sides in step: what happens before a use of one, and after it. */
#include "dual/dual.h"
#include "exec/courier.h"
#include "transfer.h"

sluice_status dual_take_turn(sluice_dual *dual)
{
    /* Only a log callback, told of the device's loss, can come here with the turn taken. */
    return turn_take(&dual->turn) ? SLUICE_OK : device_refusal(dual->device);
}

static sluice_status refuse_conflict(void)
{
    return FAIL(SLUICE_ERR_INVALID,
                "both sides of a dual buffer were modified with no sync between; each still has "
                "its data: call sluice_dual_clear, then modify the side to keep");
}

static enum access access_of(struct dual_use use)
{
    return use.purpose == DUAL_TO_READ ? ACCESS_READ : ACCESS_WRITE;
}

/* ---- Before a use ---- */

static sluice_status copy_to(sluice_dual *dual, sluice_side side, const sluice_exec *carrier)
{
    struct history *source = dual_history(dual, other_side(side)), *target = dual_history(dual, side);
    /* With no carrier this thread does the waiting, because the courier's stream is everyone's. */
    struct party party = party_of(carrier);
    sluice_status status = history_order(source, party, ACCESS_READ, &dual->turn);
    if (status == SLUICE_OK)
        status = history_order(target, party, ACCESS_WRITE, &dual->turn);
    /* Another thread may have made the copy while this one waited. */
    if (status != SLUICE_OK || !dual->is_modified[other_side(side)])
        return status;

    struct transfer transfer = storage_transfer(&dual->storage, side, &dual->storage, other_side(side));
    if (!carrier)
        return courier_copy(dual->device, transfer);
    status = stream_check_uncaptured(carrier->stream, "sync a dual buffer");
    if (status == SLUICE_OK)
        status = transfer_copy("sluice_dual_sync", carrier->stream, transfer);
    if (status == SLUICE_OK)
        status = history_note(source, party, ACCESS_READ);
    return status == SLUICE_OK ? history_note(target, party, ACCESS_WRITE) : status;
}

static sluice_status begin_use(sluice_dual *dual, struct dual_use use)
{
    if (dual->is_modified[SLUICE_HOST_SIDE] && dual->is_modified[SLUICE_DEVICE_SIDE])
        return refuse_conflict();
    const bool is_shared = storage_is_shared(&dual->storage);
    const bool refreshes = dual->is_modified[other_side(use.side)] && use.purpose != DUAL_TO_OVERWRITE;
    struct history *history = dual_history(dual, use.side);
    sluice_status status = refreshes && !is_shared ? copy_to(dual, use.side, use.carrier) : SLUICE_OK;
    if (status == SLUICE_OK && refreshes && !is_shared)
        dual->is_modified[other_side(use.side)] = false;

    /* A copy would have followed all of the carrier's work, such as a write queued after its modify. Shared
     * memory does as well, where the carrier has announced a use. */
    if (is_shared && use.carrier && !use.user.identity)
        status = history_extend(history, party_of(use.carrier), access_of(use));
    if (status == SLUICE_OK)
        status = history_order(history, use.user, access_of(use), &dual->turn);
    if (status == SLUICE_OK && refreshes && is_shared)
        dual->is_modified[other_side(use.side)] = false;
    return status;
}

/* ---- After it ---- */

static sluice_status end_use(sluice_dual *dual, struct dual_use use)
{
    struct history *history = dual_history(dual, use.side);
    enum access access = access_of(use);
    if (access == ACCESS_WRITE && dual->storage.arrangement != SLUICE_DUAL_SINGLE)
        dual->is_modified[use.side] = true;
    if (use.purpose == DUAL_TO_OVERWRITE)
        dual->is_modified[other_side(use.side)] = false;

    /* After a sync there is nothing to wait for. Without one, this mark must still stand for those it
     * replaces. */
    sluice_status status =
        use.user.identity ? history_order(history, use.user, access, &dual->turn) : SLUICE_OK;
    if (status == SLUICE_OK)
        status = history_note(history, use.user, access);
    else if (status != SLUICE_ERR_DEVICE_LOST)
        status = sluice_stream_sync(use.user.stream);
    bool conflicts = access == ACCESS_WRITE && dual->is_modified[other_side(use.side)];
    return status == SLUICE_OK && conflicts ? refuse_conflict() : status;
}

static sluice_status with_turn(sluice_status (*step)(sluice_dual *, struct dual_use), sluice_dual *dual,
                               struct dual_use use)
{
    sluice_status status = dual_take_turn(dual);
    if (status == SLUICE_OK) {
        status = step(dual, use);
        turn_end(&dual->turn);
    }
    return status;
}

sluice_status dual_begin_use(sluice_dual *dual, struct dual_use use)
{
    return with_turn(begin_use, dual, use);
}

sluice_status dual_end_use(sluice_dual *dual, struct dual_use use)
{
    return with_turn(end_use, dual, use);
}

/* ---- The public calls ---- */

static sluice_status plan_use(const char *function, const sluice_dual *dual, sluice_selector where,
                              const sluice_exec *exec, struct dual_use *use)
{
    sluice_side side_of_exec;
    sluice_status status = dual_resolve(function, dual, where, &use->side);
    if (status == SLUICE_OK && exec)
        status = dual_resolve(function, dual, sluice_on_exec(exec), &side_of_exec);
    if (status != SLUICE_OK)
        return status;
    const sluice_exec *selected = where.kind == SLUICE_SELECT_EXEC ? where.object : NULL;
    if (exec && exec->stream.device == dual->device)
        use->carrier = exec;
    else if (selected && selected->stream.device == dual->device)
        use->carrier = selected;
    use->user = party_of(selected || use->side == SLUICE_HOST_SIDE ? selected : use->carrier);
    return SLUICE_OK;
}

static sluice_status sync_side(const char *function, sluice_dual *dual, sluice_selector where,
                               const sluice_exec *exec, enum dual_purpose purpose)
{
    struct dual_use use = {.purpose = purpose};
    sluice_status status = plan_use(function, dual, where, exec, &use);
    if (status == SLUICE_OK)
        status = dual_begin_use(dual, use);
    /* An executor that was given beside the selector's may use that side next, too. */
    if (status == SLUICE_OK && use.user.stream.device == dual->device &&
        use.user.identity != use.carrier->identity) {
        use.user = party_of(use.carrier);
        status = dual_begin_use(dual, use);
    }
    return status;
}

sluice_status sluice_dual_sync(sluice_dual *dual, sluice_selector where, const sluice_exec *exec)
{
    return sync_side(__func__, dual, where, exec, DUAL_TO_UPDATE);
}

sluice_status sluice_dual_sync_to_read(sluice_dual *dual, sluice_selector where, const sluice_exec *exec)
{
    return sync_side(__func__, dual, where, exec, DUAL_TO_READ);
}

sluice_status sluice_dual_sync_async(sluice_dual *dual, sluice_selector where, const sluice_exec *exec)
{
    struct dual_use use = {.purpose = DUAL_TO_UPDATE};
    sluice_status status = plan_use(__func__, dual, where, exec, &use);
    if (status == SLUICE_OK && !use.carrier)
        status = FAIL(SLUICE_ERR_INVALID, "%s: it needs an executor on %s", __func__, dual->device->title);
    use.user = party_of(use.carrier);
    return status == SLUICE_OK ? dual_begin_use(dual, use) : status;
}

static sluice_status announce(const char *function, sluice_dual *dual, sluice_selector where,
                              const sluice_exec *exec, enum dual_purpose purpose)
{
    struct dual_use use = {.purpose = purpose};
    sluice_status status = plan_use(function, dual, where, exec, &use);
    if (status != SLUICE_OK)
        return status;
    if (exec)
        use.user = party_of(exec);
    if (use.user.identity)
        status = stream_check_uncaptured(use.user.stream, "note the use of a dual buffer");
    return status == SLUICE_OK ? dual_end_use(dual, use) : status;
}

sluice_status sluice_dual_modify(sluice_dual *dual, sluice_selector where, const sluice_exec *exec)
{
    return announce(__func__, dual, where, exec, DUAL_TO_UPDATE);
}

sluice_status sluice_dual_mark_read(sluice_dual *dual, sluice_selector where, const sluice_exec *exec)
{
    return announce(__func__, dual, where, exec, DUAL_TO_READ);
}

sluice_status sluice_dual_clear(sluice_dual *dual)
{
    sluice_status status = dual ? dual_take_turn(dual) : FAIL_NULL(dual);
    if (status == SLUICE_OK) {
        dual->is_modified[SLUICE_HOST_SIDE] = dual->is_modified[SLUICE_DEVICE_SIDE] = false;
        turn_end(&dual->turn);
    }
    return status;
}
