#include "exec/handle_set.h"

static sluice_library library_at(int index)
{
    return (sluice_library)(1 << index);
}

sluice_status handle_set_get(struct handle_set *set, sluice_stream stream, int multiprocessors,
                             sluice_library library, void **handle)
{
    sluice_device *device = stream.device;
    const char *action = library == SLUICE_BLAS ? "get a BLAS handle" : "get a sparse handle";
    if (!device_is_usable(device))
        return device_outcome(device, action, device_refusal(device));

    void **own = &set->handles[__builtin_ctz(library)];
    void *created = NULL;
    sluice_status status =
        *own ? SLUICE_OK : DEVICE_CALL(device, action, handle_create, library, multiprocessors, &created);
    if (status == SLUICE_OK && created)
        *own = created;
    if (status == SLUICE_OK && !(set->bound & library))
        status = DEVICE_CALL(device, action, handle_bind, library, *own, stream.native);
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

void handle_set_destroy(struct handle_set *set, sluice_device *device)
{
    for (int i = 0; i < LIBRARIES; i++)
        if (set->handles[i])
            (void)device->backend->handle_destroy(device->index, library_at(i), set->handles[i]);
}
