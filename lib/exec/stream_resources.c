#include "exec/stream_resources.h"

#include "exec/heap.h"
#include "pool/access.h"

#include <stdlib.h>

static void destroy(struct attachment *attachment)
{
    struct stream_resources *resources = CONTAINER_OF(attachment, struct stream_resources, attachment);
    attachment_release(&resources->above);
    handle_set_destroy(&resources->set, resources->stream.device, true);
    if (resources->scratch)
        heap_discard(resources->stream, resources->scratch);
    free(resources);
}

sluice_status stream_resources_at(sluice_pool *pool, sluice_priority priority, uint32_t index,
                                  struct stream_resources **resources)
{
    attachment_point *point = pool_attachment(pool, priority, index);
    struct attachment *attached = atomic_load(point);
    if (!attached) {
        sluice_stream stream;
        sluice_status status = sluice_pool_stream(pool, priority, index, &stream);
        if (status != SLUICE_OK)
            return status;
        struct stream_resources *made = malloc(sizeof *made);
        if (!made)
            return device_lacks_host_memory(stream.device, "start an executor's work");
        *made = (struct stream_resources){.attachment.release = destroy,
                                          .stream = stream,
                                          .multiprocessors = pool_partition_size(pool, priority),
                                          .turn_number = 1};
        attached = attachment_offer(point, &made->attachment);
        if (attached != &made->attachment)
            free(made);
    }
    *resources = CONTAINER_OF(attached, struct stream_resources, attachment);
    return SLUICE_OK;
}
