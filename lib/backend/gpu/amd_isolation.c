/* AMD's hardware queues and compute-unit masks. */
#include "backend/gpu/platform.h"

#include <string.h>

enum {
    MOST_COMPUTE_UNITS = 1024,
    MASK_WORD_BITS = 32
};

/* The first release that may ignore priorities, as hipRuntimeGetVersion() writes it. */
#define FIRST_BLIND_VERSION 70300000
#define QUEUE_VARIABLE "GPU_MAX_HW_QUEUES"

struct unit_mask {
    uint32_t word_count;
    uint32_t words[MOST_COMPUTE_UNITS / MASK_WORD_BITS];
};

static int configured_queues;
static enum {
    BY_VERSION,
    HEEDED,
    IGNORED
} priorities;

static void queue_model(const sluice_device_properties *properties, struct queue_model *model)
{
    bool blind =
        priorities == BY_VERSION ? properties->runtime_version >= FIRST_BLIND_VERSION : priorities == IGNORED;
    *model = (struct queue_model){.variable = QUEUE_VARIABLE,
                                  .configured = configured_queues,
                                  .default_for_kernels = 4,
                                  .default_for_copies = 4,
                                  .assignment = blind ? QUEUES_BOUND_BLINDLY : QUEUES_BY_PRIORITY};
}

static struct partition mask_units(int first, int count, int total)
{
    struct unit_mask *mask = calloc(1, sizeof *mask);
    if (mask)
        mask->word_count = (uint32_t)(total + MASK_WORD_BITS - 1) / MASK_WORD_BITS;
    for (int unit = first; mask && unit < first + count; unit++)
        mask->words[unit / MASK_WORD_BITS] |= 1U << unit % MASK_WORD_BITS;
    return (struct partition){mask, count};
}

static sluice_status partition_split(int device, int wanted, struct partition *small, struct partition *rest)
{
    int total = 0;
    /* RDNA hands out compute units in pairs. */
    int kept = wanted + wanted % 2;
    struct visit visit = visit_device(device);
    VISIT_CALL(&visit, DeviceGetAttribute, &total, hipDeviceAttributeMultiprocessorCount, device);
    if (visit_ok(&visit) && (kept >= total || total > MOST_COMPUTE_UNITS))
        VISIT_FAIL(&visit, SLUICE_ERR_UNSUPPORTED, "its %d compute units cannot be divided so", total);
    if (!visit_ok(&visit))
        return visit_end(&visit);

    *small = mask_units(0, kept, total);
    *rest = mask_units(kept, total - kept, total);
    if (!small->handle || !rest->handle) {
        free(small->handle);
        free(rest->handle);
        small->handle = rest->handle = NULL;
        VISIT_FAIL(&visit, SLUICE_ERR_NO_MEMORY, "out of host memory");
    }
    return visit_end(&visit);
}

static sluice_status partition_destroy(int device, void *partition)
{
    (void)device;
    free(partition);
    return SLUICE_OK;
}

/* The call takes no priority and no flags. In return, each such stream gets a queue of its own. */
void platform_partition_stream(struct visit *visit, struct stream_traits traits, gpu_stream *stream)
{
    const struct unit_mask *mask = traits.partition;
    VISIT_CALL(visit, ExtStreamCreateWithCUMask, stream, mask->word_count, mask->words);
}

void platform_start(struct backend *table)
{
    const char *ignore = getenv("DEBUG_HIP_IGNORE_STREAM_PRIORITY");
    if (ignore && *ignore)
        priorities = strcmp(ignore, "0") == 0 || strcmp(ignore, "false") == 0 ? HEEDED : IGNORED;
    configured_queues = platform_read_count(QUEUE_VARIABLE);
    table->queue_model = queue_model;
    table->partition_split = partition_split;
    table->partition_destroy = partition_destroy;
}
