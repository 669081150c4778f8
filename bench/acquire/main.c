/* What it costs to get a stream from Sluice and from its peers. See docs/benchmarks.md. */
#include "rows.h"

int main(int argc, char **argv)
{
    sluice_device_properties properties;
    open_gpu(&properties);
    shim_describe("gpu", properties.name);

    register_subjects(floor_subjects);
#ifdef RMM_VERSION_TEXT
    shim_describe("rmm", RMM_VERSION_TEXT);
    register_subjects(rmm_subjects);
#endif
#ifdef TORCH_VERSION_TEXT
    shim_describe("pytorch", TORCH_VERSION_TEXT);
    register_subjects(torch_subjects);
#endif
    register_subjects(sluice_subjects);
    register_properties();

    int status = shim_main(argc, argv);
    close_subject();
    return status;
}
