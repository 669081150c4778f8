/* Built against NVIDIA's runtime and against the simulated one. RUNTIME names the result. */
#include "program.h"

#include <cuda_runtime_api.h>
#include <stdlib.h>

static cudaStream_t side_streams[MOST_BRANCHES];
static cudaEvent_t inside, outside;
static cudaGraphExec_t ready_graph;
static void *scratch;

static bool works(cudaError_t error)
{
    (void)cudaGetLastError();
    return error == cudaSuccess;
}

static bool work_a_little(void *stream, int place)
{
    return works(cudaMemsetAsync((char *)scratch + place, 0, 1, stream));
}

static bool follow(void *stream, void *earlier)
{
    return works(cudaEventRecord(inside, earlier)) && works(cudaStreamWaitEvent(stream, inside, 0));
}

static bool copy(void *stream, void *to, const void *from, size_t bytes)
{
    return works(cudaMemcpyAsync(to, from, bytes, cudaMemcpyDefault, stream));
}

static bool allocate_and_free(void)
{
    void *memory;
    return works(cudaMalloc(&memory, 1)) && works(cudaFree(memory));
}

static bool allocate_and_free_in_order(void *stream)
{
    void *memory;
    return works(cudaMallocAsync(&memory, 1, stream)) && works(cudaFreeAsync(memory, stream));
}

static bool event_is_reached(void *event)
{
    return works(cudaEventQuery(event));
}

static bool query(void *stream)
{
    return works(cudaStreamQuery(stream));
}

static bool synchronise(void *stream)
{
    return works(cudaStreamSynchronize(stream));
}

static bool synchronise_device(void *stream)
{
    (void)stream;
    return works(cudaDeviceSynchronize());
}

static bool ask_flags(void *stream)
{
    unsigned flags;
    return works(cudaStreamGetFlags(stream, &flags));
}

static bool wait_for_outside_event(void *stream)
{
    return works(cudaStreamWaitEvent(stream, outside, 0));
}

static bool share_an_event(void *stream)
{
    return follow(side_streams[0], stream) && work_a_little(side_streams[0], 0);
}

static bool launch_a_graph(void *stream)
{
    return works(cudaGraphLaunch(ready_graph, stream));
}

static bool branch_out(void *stream, int branches)
{
    bool is_well = true;
    for (int i = 0; i < branches; i++)
        is_well &= follow(side_streams[i], stream) && work_a_little(side_streams[i], i);
    for (int i = 0; i < branches; i++)
        is_well &= follow(stream, side_streams[i]);
    return is_well;
}

static bool begin_capture(void *stream)
{
    return works(cudaStreamBeginCapture(stream, cudaStreamCaptureModeRelaxed));
}

static void *end_capture(void *stream)
{
    cudaGraph_t graph;
    return works(cudaStreamEndCapture(stream, &graph)) ? graph : NULL;
}

static bool destroy_graph(void *graph)
{
    return works(cudaGraphDestroy(graph));
}

static bool launch_directly(void *graph, void *stream)
{
    cudaGraphExec_t executable;
    return works(cudaGraphInstantiateWithFlags(&executable, graph, 0)) &&
           works(cudaGraphLaunch(executable, stream)) && synchronise(stream) &&
           works(cudaGraphExecDestroy(executable));
}

#if defined(CUDART_VERSION) && CUDART_VERSION >= 12050
#define HAS_NESTED_GRAPHS
#if CUDART_VERSION < 13000
#define cudaGraphAddNode cudaGraphAddNode_v2
#endif

static void *nest(void *graph)
{
    cudaGraph_t outer;
    cudaGraphNode_t node;
    bool is_well = works(cudaGraphCreate(&outer, 0)) &&
                   works(cudaGraphAddChildGraphNode(&node, outer, NULL, 0, graph)) && destroy_graph(graph);
    return is_well ? outer : NULL;
}

static void *make_conditional_graph(void)
{
    cudaGraph_t graph;
    cudaGraphNode_t node;
    struct cudaGraphNodeParams parameters = {.type = cudaGraphNodeTypeConditional,
                                             .conditional = {.type = cudaGraphCondTypeIf, .size = 1}};
    bool is_well = works(cudaGraphCreate(&graph, 0)) &&
                   works(cudaGraphConditionalHandleCreate(&parameters.conditional.handle, graph, 0,
                                                          cudaGraphCondAssignDefault)) &&
                   works(cudaGraphAddNode(&node, graph, NULL, NULL, 0, &parameters));
    return is_well ? graph : NULL;
}

static void *make_fill_graph(void *to, unsigned value, unsigned element_bytes, size_t count)
{
    cudaGraph_t graph;
    cudaGraphNode_t node;
    struct cudaMemsetParams fill = {
        .dst = to, .value = value, .elementSize = element_bytes, .width = count, .height = 1};
    bool is_well =
        works(cudaGraphCreate(&graph, 0)) && works(cudaGraphAddMemsetNode(&node, graph, NULL, 0, &fill));
    return is_well ? graph : NULL;
}
#endif

/* The driver may set up what branches need at their first launch, and wait for running kernels to do so. */
static bool prepare_graph(cudaStream_t stream)
{
    void *graph = begin_capture(stream) && branch_out(stream, MOST_BRANCHES) ? end_capture(stream) : NULL;
    return graph && works(cudaGraphInstantiateWithFlags(&ready_graph, graph, 0)) && destroy_graph(graph) &&
           launch_a_graph(stream) && works(cudaEventRecord(outside, stream)) && synchronise(stream);
}

static void start(void)
{
    static cudaStream_t stream;
    bool is_well = works(cudaMalloc(&scratch, MOST_BRANCHES)) &&
                   works(cudaEventCreateWithFlags(&inside, cudaEventDisableTiming)) &&
                   works(cudaEventCreateWithFlags(&outside, cudaEventDisableTiming)) &&
                   works(cudaStreamCreateWithPriority(&stream, cudaStreamNonBlocking, 0));
    for (int i = 0; i < MOST_BRANCHES; i++)
        is_well &= works(cudaStreamCreateWithPriority(&side_streams[i], cudaStreamNonBlocking, 0));
    if (!is_well || !prepare_graph(stream))
        abort();
}

const struct runtime RUNTIME = {
    .start = start,
    .copy = copy,
    .allocate_and_free = allocate_and_free,
    .allocate_and_free_in_order = allocate_and_free_in_order,
    .event_is_reached = event_is_reached,
    .query = query,
    .synchronise = synchronise,
    .synchronise_device = synchronise_device,
    .ask_flags = ask_flags,
    .wait_for_outside_event = wait_for_outside_event,
    .share_an_event = share_an_event,
    .launch_a_graph = launch_a_graph,
    .branch_out = branch_out,
    .begin_capture = begin_capture,
    .end_capture = end_capture,
    .destroy_graph = destroy_graph,
    .launch_directly = launch_directly,
#ifdef HAS_NESTED_GRAPHS
    .nest = nest,
    .make_conditional_graph = make_conditional_graph,
    .make_fill_graph = make_fill_graph,
#endif
};
