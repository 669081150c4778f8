#include "exec/handle_set.h"

#include "record/postponed.h"

#include <stdlib.h>

enum {
    WORKSPACE_BYTES = 4 << 20,
    NOT_REUSABLE = -1
};

/* One whose destruction is postponed. The key is its multiprocessors, or NOT_REUSABLE. */
struct doomed_set {
    struct stall stall;
    struct handle_set set;
    const sluice_device *device;
};

static sluice_library library_at(int index)
{
    return (sluice_library)(1 << index);
}

/* In a capture, cuBLAS would otherwise allocate in the graph, and no such graph can be cached. */
static sluice_status bind(struct handle_set *set, sluice_stream stream, sluice_library library, void *handle,
                          const char *action)
{
    sluice_device *device = stream.device;
    sluice_status status = DEVICE_CALL(device, action, handle_bind, library, handle, stream.native);
    if (status != SLUICE_OK || library != SLUICE_BLAS || !recorder_of(stream))
        return status;
    void *made = NULL;
    if (!set->workspace)
        status = DEVICE_CALL(device, action, memory_alloc, SLUICE_MEMORY_DEVICE, WORKSPACE_BYTES, &made);
    if (status != SLUICE_OK)
        return status;
    set->workspace = made ? made : set->workspace;
    return DEVICE_CALL(device, action, handle_set_workspace, handle, set->workspace, WORKSPACE_BYTES);
}

/* Or pools that come and go beside one that records would pile their handles up. */
static void take_over_doomed_set(struct handle_set *set, sluice_device *device, int multiprocessors)
{
    struct stall *stall = postponed_stall_cancel(device, multiprocessors);
    if (!stall)
        return;
    struct doomed_set *doomed = CONTAINER_OF(stall, struct doomed_set, stall);
    *set = doomed->set;
    set->bound = 0;
    free(doomed);
}

sluice_status handle_set_get(struct handle_set *set, sluice_stream stream, int multiprocessors,
                             sluice_library library, void **handle)
{
    sluice_device *device = stream.device;
    const char *action = library == SLUICE_BLAS ? "get a BLAS handle" : "get a sparse handle";
    if (!device_is_usable(device))
        return device_outcome(device, action, device_refusal(device));

    if (!set->handles[0] && !set->handles[1])
        take_over_doomed_set(set, device, multiprocessors);
    set->multiprocessors = multiprocessors;
    void **own = &set->handles[__builtin_ctz(library)];
    void *created = NULL;
    sluice_status status =
        *own ? SLUICE_OK : DEVICE_CALL(device, action, handle_create, library, multiprocessors, &created);
    if (status == SLUICE_OK && created)
        *own = created;
    if (status == SLUICE_OK && !(set->bound & library))
        status = bind(set, stream, library, *own, action);
    if (status != SLUICE_OK)
        return status;
    set->bound |= library;
    set->used |= library;
    *handle = *own;
    return SLUICE_OK;
}

sluice_status handle_set_restore(struct handle_set *set, sluice_device *device)
{
    sluice_status status = SLUICE_OK;
    for (int i = 0; i < LIBRARIES && status == SLUICE_OK; i++)
        if (set->used & library_at(i))
            status =
                DEVICE_CALL(device, "return a handle", handle_restore_modes, library_at(i), set->handles[i]);
    if (status == SLUICE_OK)
        set->used = 0;
    return status;
}

static void destroy_now(const struct handle_set *set, const sluice_device *device)
{
    for (int i = 0; i < LIBRARIES; i++)
        if (set->handles[i])
            (void)device->backend->handle_destroy(device->index, library_at(i), set->handles[i]);
    if (set->workspace)
        (void)device->backend->memory_free(device->index, SLUICE_MEMORY_DEVICE, set->workspace);
}

static void destroy_later(struct stall *stall)
{
    struct doomed_set *doomed = CONTAINER_OF(stall, struct doomed_set, stall);
    destroy_now(&doomed->set, doomed->device);
    free(doomed);
}

/* cublasDestroy synchronises the device. With no memory to wait in, a broken record is the lesser harm. */
void handle_set_destroy(struct handle_set *set, sluice_device *device, bool is_idle)
{
    struct doomed_set *doomed = table_of(device) && set->handles[0] ? malloc(sizeof *doomed) : NULL;
    if (!doomed) {
        destroy_now(set, device);
        return;
    }
    bool is_reusable = is_idle && handle_set_restore(set, device) == SLUICE_OK;
    *doomed = (struct doomed_set){
        .stall = {.run = destroy_later, .key = is_reusable ? set->multiprocessors : NOT_REUSABLE},
        .set = *set,
        .device = device};
    postpone_stall(device, &doomed->stall);
}
