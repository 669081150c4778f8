// A real workload: six half-precision layers of 2048 by 2048 with ReLU, through cuBLASLt. Background jobs are
// batches of 8192, an urgent request is a batch of 1, and both are checked against the host.
#include "workload.h"

#include <cublasLt.h>
#include <cuda_fp16.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <numeric>
#include <random>
#include <vector>

#define CHECK_BLAS(call) check_blas(#call, call)

namespace
{

constexpr size_t width = 2048, layers = 6, background_batch = 8192;
constexpr size_t distinct_inputs = 8, most_requests = 1 << 14;
constexpr double tolerance = 1e-2;

void check_blas(const char *call, cublasStatus_t status)
{
    if (status != CUBLAS_STATUS_SUCCESS)
        stop(call, cublasLtGetStatusString(status));
}

cublasLtHandle_t blas;
half *weights, *inputs;
// One buffer for each layer's output. All background jobs compute the same values, so they can share them.
half *job_outputs, *request_outputs;
std::vector<float> expected;

// One layer at one batch size, tuned for so many multiprocessors. It needs no workspace, so any number of
// streams can run it at once.
class Layer
{
  public:
    Layer(size_t batch, placement where, half *scratch)
    {
        cublasOperation_t transpose = CUBLAS_OP_T;
        cublasLtEpilogue_t relu = CUBLASLT_EPILOGUE_RELU;
        CHECK_BLAS(cublasLtMatmulDescCreate(&operation, CUBLAS_COMPUTE_32F, CUDA_R_32F));
        set(CUBLASLT_MATMUL_DESC_TRANSA, transpose);
        set(CUBLASLT_MATMUL_DESC_EPILOGUE, relu);
        set(CUBLASLT_MATMUL_DESC_SM_COUNT_TARGET, where.multiprocessors);
        CHECK_BLAS(cublasLtMatrixLayoutCreate(&square, CUDA_R_16F, width, width, width));
        CHECK_BLAS(cublasLtMatrixLayoutCreate(&columns, CUDA_R_16F, width, batch, width));
        choose_algorithm(where.sample_stream, scratch);
    }

    // Layer i reads `input` or layer i - 1's output, and writes `stride` further on than that did.
    void run_network(cudaStream_t stream, const half *input, half *outputs, size_t stride) const
    {
        const float one = 1, zero = 0;
        for (size_t i = 0; i < layers; i++) {
            half *output = outputs + i * stride;
            CHECK_BLAS(cublasLtMatmul(blas, operation, &one, weights + i * width * width, square, input,
                                      columns, &zero, output, columns, output, columns, &algorithm, nullptr,
                                      0, stream));
            input = output;
        }
    }

  private:
    template <typename Value> void set(cublasLtMatmulDescAttributes_t attribute, Value value)
    {
        CHECK_BLAS(cublasLtMatmulDescSetAttribute(operation, attribute, &value, sizeof value));
    }

    int64_t time_runs(cudaStream_t stream, half *scratch, int count) const
    {
        int64_t start = now_ns();
        for (int i = 0; i < count; i++)
            run_network(stream, inputs, scratch, width * background_batch);
        CHECK_CUDA(cudaStreamSynchronize(stream));
        return now_ns() - start;
    }

    // The fastest of cuBLAS's suggestions, timed where it will run and for long enough to meet the power
    // limit.
    void choose_algorithm(cudaStream_t stream, half *scratch)
    {
        cublasLtMatmulPreference_t preference;
        cublasLtMatmulHeuristicResult_t candidates[16];
        int count = 0;
        CHECK_BLAS(cublasLtMatmulPreferenceCreate(&preference));
        CHECK_BLAS(cublasLtMatmulAlgoGetHeuristic(blas, operation, square, columns, columns, columns,
                                                  preference, std::size(candidates), candidates, &count));
        CHECK_BLAS(cublasLtMatmulPreferenceDestroy(preference));
        if (count == 0)
            stop("network", "cuBLAS has no algorithm for a layer");

        std::multimap<int64_t, cublasLtMatmulAlgo_t> by_time;
        for (int i = 0; i < count; i++) {
            algorithm = candidates[i].algo;
            time_runs(stream, scratch, 2);
            by_time.emplace(time_runs(stream, scratch, 50), algorithm);
        }
        algorithm = by_time.begin()->second;
    }

    cublasLtMatmulDesc_t operation;
    cublasLtMatrixLayout_t square, columns;
    cublasLtMatmulAlgo_t algorithm;
};

const Layer *job_layer, *request_layer;

std::vector<half> random_halves(size_t count, float deviation)
{
    static std::mt19937 generator(1);
    std::uniform_real_distribution<float> distribution(-std::sqrt(3.0F) * deviation,
                                                       std::sqrt(3.0F) * deviation);
    std::vector<half> values(count);
    std::generate(values.begin(), values.end(), [&] { return half(distribution(generator)); });
    return values;
}

void compute_expected(const std::vector<half> &all_weights, const std::vector<half> &all_inputs)
{
    std::vector<float> weight(all_weights.begin(), all_weights.end()), next(all_inputs.size());
    expected.assign(all_inputs.begin(), all_inputs.end());
    for (size_t layer = 0; layer < layers; layer++) {
        for (size_t i = 0; i < next.size(); i++) {
            const float *row = &weight[(layer * width + i % width) * width],
                        *x = &expected[i / width * width];
            next[i] = static_cast<float>(std::max(0.0, std::inner_product(row, row + width, x, 0.0)));
        }
        expected.swap(next);
    }
}

void create_network()
{
    std::vector<half> all_weights = random_halves(layers * width * width, std::sqrt(2.0F / width));
    std::vector<half> all_inputs = random_halves(distinct_inputs * width, 1), batch;
    compute_expected(all_weights, all_inputs);
    while (batch.size() < background_batch * width)
        batch.insert(batch.end(), all_inputs.begin(), all_inputs.end());

    CHECK_BLAS(cublasLtCreate(&blas));
    CHECK_CUDA(cudaMalloc(&weights, sizeof(half) * all_weights.size()));
    CHECK_CUDA(cudaMalloc(&inputs, sizeof(half) * batch.size()));
    CHECK_CUDA(cudaMalloc(&job_outputs, sizeof(half) * layers * batch.size()));
    CHECK_CUDA(cudaMalloc(&request_outputs, sizeof(half) * layers * most_requests * width));
    CHECK_CUDA(
        cudaMemcpy(weights, all_weights.data(), sizeof(half) * all_weights.size(), cudaMemcpyHostToDevice));
    CHECK_CUDA(cudaMemcpy(inputs, batch.data(), sizeof(half) * batch.size(), cudaMemcpyHostToDevice));
    CHECK_CUDA(cudaDeviceSynchronize());
}

const Layer *layer_for(size_t batch, placement where)
{
    static std::map<std::pair<size_t, int>, Layer> tuned;
    return &tuned.try_emplace({batch, where.multiprocessors}, batch, where, job_outputs).first->second;
}

void queue_job(cudaStream_t stream, double /*chance*/)
{
    job_layer->run_network(stream, inputs, job_outputs, width * background_batch);
}

void queue_request(cudaStream_t stream, int request)
{
    request_layer->run_network(stream, inputs + request % distinct_inputs * width,
                               request_outputs + request * width, width * most_requests);
}

void prepare(placement background, placement urgent, int requests)
{
    if (static_cast<size_t>(requests) > most_requests)
        stop("network", "too many urgent requests: lower --seconds or --rate");
    if (!blas)
        create_network();
    job_layer = layer_for(background_batch, background);
    request_layer = layer_for(1, urgent);
    queue_job(background.sample_stream, 0);
    queue_request(urgent.sample_stream, 0);
    CHECK_CUDA(cudaDeviceSynchronize());
    // All ones is not a number, so an output that was never written cannot pass.
    CHECK_CUDA(cudaMemset(job_outputs, 0xff, sizeof(half) * layers * background_batch * width));
    CHECK_CUDA(cudaMemset(request_outputs, 0xff, sizeof(half) * layers * most_requests * width));
    CHECK_CUDA(cudaDeviceSynchronize());
}

void check_columns(const half *on_device, size_t count)
{
    std::vector<half> got(count * width);
    CHECK_CUDA(cudaMemcpy(got.data(), on_device, sizeof(half) * got.size(), cudaMemcpyDeviceToHost));
    for (size_t column = 0; column < count; column++) {
        double error = 0, norm = 0;
        for (size_t i = 0; i < width; i++) {
            double wanted = expected[column % distinct_inputs * width + i];
            double difference = static_cast<float>(got[column * width + i]) - wanted;
            error += difference * difference;
            norm += wanted * wanted;
        }
        if (!(std::sqrt(error / norm) < tolerance))
            stop("network", "an output differs from the host's");
    }
}

void check(int requests, size_t jobs)
{
    constexpr size_t sampled = 64;
    check_columns(request_outputs + (layers - 1) * most_requests * width, requests);
    if (jobs > 0)
        check_columns(job_outputs + (layers * background_batch - sampled) * width, sampled);
}

} // namespace

const workload network_workload = {"network", prepare, queue_job, queue_request, check};
