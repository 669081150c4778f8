#include "record/table.h"

#include <stdlib.h>

struct recorder_table *table_open(sluice_device *device)
{
    process_lock();
    struct recorder_table *table = table_of(device);
    if (!table && (table = calloc(1, sizeof *table))) {
        table->device = device;
        table->epoch = process_epoch();
        wakeup_init(&table->launch_wakeup);
        wakeup_init(&table->free_wakeup);
        atomic_store(&device->recorders, table);
    }
    process_unlock();
    return table;
}
