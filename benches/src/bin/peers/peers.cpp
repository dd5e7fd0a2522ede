// The benchmark's workloads on oneTBB and Taskflow. Each line of input names a workload and its sizes, and is
// answered by a line with one round's figures. The Rust side documents the workloads.

#include <oneapi/tbb/flow_graph.h>
#include <oneapi/tbb/global_control.h>
#include <oneapi/tbb/parallel_for.h>
#include <oneapi/tbb/parallel_invoke.h>
#include <oneapi/tbb/task_arena.h>
#include <oneapi/tbb/task_group.h>

#if __has_include(<taskflow/taskflow.hpp>)
#include <taskflow/taskflow.hpp>
#define HAS_TASKFLOW 1
#else
#define HAS_TASKFLOW 0
#endif

#include <algorithm>
#include <atomic>
#include <chrono>
#include <cstdint>
#include <ctime>
#include <deque>
#include <iostream>
#include <string>
#include <thread>
#include <vector>

using Clock = std::chrono::steady_clock;
using Figures = std::vector<double>;
using std::chrono::microseconds;

static uint64_t next_number() {
    uint64_t number = 0;
    std::cin >> number;
    return number;
}

static void require(bool holds, const char* what) {
    if (!holds) {
        std::cout << what << std::endl;
        std::_Exit(1);
    }
}

// Sums for each thread, on cache lines of their own. The wait for the jobs orders the reads.
enum Account { FRAME, BACKGROUND };
struct alignas(128) Tally { std::atomic<uint64_t> sums[2]; };
static Tally tallies[4096];
static std::atomic<size_t> tallies_used;

static void add(Account account, uint64_t amount) {
    thread_local Tally& tally = tallies[tallies_used++];
    auto& sum = tally.sums[account];
    sum.store(sum.load(std::memory_order_relaxed) + amount, std::memory_order_relaxed);
}

static uint64_t total(Account account) {
    uint64_t sum = 0;
    for (size_t i = 0; i < tallies_used; i++) sum += tallies[i].sums[account];
    return sum;
}

template <class T> static T opaque(T value) {
    asm volatile("" : "+r"(value) : : "memory");
    return value;
}

static uint32_t mix(uint32_t value) { return (value ^ (value >> 15)) * 0x2c1b3c6du + 1; }

static void work(uint32_t steps) {
    uint32_t value = opaque(1u);
    while (steps--) value = mix(value);
    opaque(value);
}

template <class Run> static double timed(Run run) {
    auto start = Clock::now();
    run();
    return std::chrono::duration<double, std::nano>(Clock::now() - start).count();
}

template <class Run> static double timed_roll_call(uint64_t jobs, Run run) {
    uint64_t before = total(FRAME);
    double time = timed(run);
    require(total(FRAME) - before == jobs * (jobs + 1) / 2, "each job must run once");
    return time;
}

static double quantile(Figures figures, double fraction) {
    std::sort(figures.begin(), figures.end());
    return figures[size_t((figures.size() - 1) * fraction + 0.5)];
}

template <class Timed> static Figures nanos_each(size_t units, size_t repeats, Timed run) {
    run();
    Figures times;
    while (repeats--) times.push_back(run());
    return {quantile(times, 0.5) / units};
}

static double timed_jobs(size_t jobs, uint32_t steps) {
    return timed_roll_call(jobs, [&] {
        tbb::task_group group;
        for (size_t job = 0; job < jobs; job++) {
            group.run([=] {
                if (steps) work(steps);
                add(FRAME, job + 1);
            });
        }
        group.wait();
    });
}

static Figures independent() {
    size_t repeats = next_number(), jobs = next_number();
    return nanos_each(jobs, repeats, [&] { return timed_jobs(jobs, 0); });
}

static std::vector<std::vector<size_t>> next_needs(size_t jobs) {
    std::vector<std::vector<size_t>> needs(jobs);
    for (auto& list : needs) {
        list.resize(next_number());
        for (auto& need : list) need = next_number();
    }
    return needs;
}

#if HAS_TASKFLOW
// It is run from inside its pool, so that no timing has a wake-up of the caller in it.
static Figures taskflow(size_t threads) {
    static tf::Executor executor(threads);
    size_t repeats = next_number(), jobs = next_number();
    tf::Taskflow flow;
    std::vector<tf::Task> tasks;
    for (auto& list : next_needs(jobs)) {
        size_t job = tasks.size();
        tasks.push_back(flow.emplace([=] { add(FRAME, job + 1); }));
        for (size_t need : list) tasks[need].precede(tasks[job]);
    }
    auto run = [&] { return timed_roll_call(jobs, [&] { executor.corun(flow); }); };
    return executor.async([&] { return nanos_each(jobs, repeats, run); }).get();
}
#endif

static Figures graph() {
    using namespace tbb::flow;
    size_t repeats = next_number(), jobs = next_number();
    auto needs = next_needs(jobs);
    auto build_and_run = [&] {
        tbb::flow::graph flow;
        std::deque<continue_node<continue_msg>> nodes;
        for (size_t job = 0; job < jobs; job++) {
            nodes.emplace_back(flow, [=](const continue_msg&) { add(FRAME, job + 1); });
            for (size_t need : needs[job]) make_edge(nodes[need], nodes[job]);
        }
        for (size_t job = 0; job < jobs; job++) {
            if (needs[job].empty()) nodes[job].try_put(continue_msg());
        }
        flow.wait_for_all();
    };
    return nanos_each(jobs, repeats, [&] { return timed_roll_call(jobs, build_and_run); });
}

static uint64_t sum_leaves(uint64_t node, unsigned depth) {
    if (depth == 0) return opaque(node);
    uint64_t left, right;
    tbb::parallel_invoke([&] { left = sum_leaves(2 * node, depth - 1); },
                         [&] { right = sum_leaves(2 * node + 1, depth - 1); });
    return left + right;
}

static Figures join() {
    size_t repeats = next_number(), depth = next_number();
    uint64_t leaves = uint64_t(1) << depth;
    return nanos_each(leaves - 1, repeats, [&] {
        return timed([&] { require(sum_leaves(0, depth) == leaves * (leaves - 1) / 2, "wrong sum"); });
    });
}

template <class Kernel> static Figures loop(Kernel kernel) {
    size_t repeats = next_number(), calls = next_number(), length = next_number();
    size_t heavy = next_number();
    auto initial = [&](size_t i) { return uint32_t(i) | (i >= length - heavy ? 1u << 31 : 0); };
    std::vector<uint32_t> values(length);
    for (size_t i = 0; i < length; i++) values[i] = initial(i);
    auto batch = [&](const tbb::blocked_range<uint32_t*>& range) {
        for (uint32_t& value : range) value = kernel(value);
    };
    tbb::blocked_range<uint32_t*> all(values.data(), values.data() + length);
    Figures figures = nanos_each(calls, repeats, [&] {
        return timed([&] { for (size_t call = 0; call < calls; call++) tbb::parallel_for(all, batch); });
    });
    for (size_t i = 0; i < length; i += length / 251) {
        uint32_t expected = initial(i);
        for (size_t call = 0; call < (repeats + 1) * calls; call++) expected = kernel(expected);
        require(values[i] == expected, "wrong element");
    }
    return figures;
}

static uint32_t skewed(uint32_t value) {
    uint32_t heavy = value & 1u << 31;
    for (int round = opaque(heavy ? 24 : 1); round > 0; round--) value = mix(value);
    return (value & ~(1u << 31)) | heavy;
}

struct Frames {
    size_t count = next_number();
    microseconds period{next_number()};
    size_t jobs = next_number();
    uint32_t steps = next_number();

    Figures run() const {
        Figures times;
        auto next = Clock::now();
        auto end = next + period * count;
        while (next < end) {
            next = std::max(next, Clock::now()) + period;
            times.push_back(timed_jobs(jobs, steps) / 1e6);
            std::this_thread::sleep_until(next);
        }
        return times;
    }
};

// Background jobs go to an arena of low priority, which shares the workers.
static Figures loaded(int threads) {
    Frames frames;
    size_t queued = next_number(), units = next_number();
    tbb::task_arena background(threads - 1, 0, tbb::task_arena::priority::low);
    std::atomic<bool> stop{false};
    std::atomic<size_t> live{queued};
    struct Job {
        tbb::task_arena& arena;
        std::atomic<bool>& stop;
        std::atomic<size_t>& live;
        size_t units;
        uint32_t steps;
        void operator()() const {
            for (size_t unit = 0; unit < units && !stop; unit++) {
                work(steps);
                add(BACKGROUND, 1);
            }
            if (stop) live--; else arena.enqueue(*this);
        }
    };
    while (queued--) background.enqueue(Job{background, stop, live, units, frames.steps});
    uint64_t before = total(BACKGROUND);
    Figures times;
    double seconds = timed([&] { times = frames.run(); }) / 1e9;
    double jobs_done = double(total(BACKGROUND) - before) / units;
    stop = true;
    while (live) std::this_thread::sleep_for(microseconds(200));
    return {quantile(times, 0.5), quantile(times, 0.99), jobs_done / seconds};
}

static Figures idle() {
    Frames frames;
    std::clock_t before = std::clock();
    size_t count = frames.run().size();
    return {double(std::clock() - before) / CLOCKS_PER_SEC * 1e6 / count};
}

static Figures run_round(const std::string& workload, int threads) {
    if (workload == "independent") return independent();
    if (workload == "graph") return graph();
    if (workload == "has-taskflow") return {HAS_TASKFLOW};
#if HAS_TASKFLOW
    if (workload == "taskflow") return taskflow(threads);
#endif
    if (workload == "join") return join();
    if (workload == "cheap") return loop([](uint32_t value) { return value + 1; });
    if (workload == "even") return loop([](uint32_t value) { return mix(value); });
    if (workload == "skewed") return loop([](uint32_t value) { return skewed(value); });
    if (workload == "loaded") return loaded(threads);
    require(workload == "idle", "unknown workload");
    return idle();
}

int main(int, char** arguments) {
    int threads = std::stoi(arguments[1]);
    tbb::global_control limit(tbb::global_control::max_allowed_parallelism, threads);
    tbb::task_arena arena(threads);
    for (std::string workload; std::cin >> workload;) {
        Figures figures = arena.execute([&] { return run_round(workload, threads); });
        for (double figure : figures) std::cout << figure << ' ';
        std::cout << std::endl;
    }
}
