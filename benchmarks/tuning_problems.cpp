// The problems of tuning.py. Each takes a seed and its parameters, and returns a score to maximise.
#include <algorithm>
#include <cmath>
#include <cstdint>

// SplitMix64. A problem draws its world and its policy's choices from separate streams.
struct Stream {
    uint64_t state;
    Stream(uint64_t seed, uint64_t name) : state(seed * 0xD1342543DE82EF95 + name * 0x2545F4914F6CDD1D) { state = bits(); }
    uint64_t bits() {
        uint64_t z = state += 0x9E3779B97F4A7C15;
        z = (z ^ z >> 30) * 0xBF58476D1CE4E5B9;
        z = (z ^ z >> 27) * 0x94D049BB133111EB;
        return z ^ z >> 31;
    }
    double uniform() { return ((bits() >> 11) + 0.5) / 9007199254740992.0; }
    int below(int n) { return (bits() >> 32) * n >> 32; }
    double exponential() { return -std::log(uniform()); }
    int poisson(double mean) {
        int count = 0;
        for (double product = uniform(), limit = std::exp(-mean); product > limit; product *= uniform()) count++;
        return count;
    }
};

// One server and two kinds of job. Each kind is taken while the backlog is below its limit.
extern "C" double queue(uint64_t seed, const double* limits) {
    Stream world(seed, 0);
    double backlog = 0, total = 0;
    for (int job = 0; job < 100; job++) {
        const int dear = world.uniform() < 0.3;
        const double service = 0.9 * world.exponential();
        if (backlog < limits[dear]) {
            backlog += service;
            total += (dear ? 9 : 4) - backlog;
        }
        backlog = std::max(0.0, backlog - world.exponential());
    }
    return total;
}

// A shop whose orders take two days. Below p[0] it orders up to p[0] + p[1].
extern "C" double inventory(uint64_t seed, const double* p) {
    Stream world(seed, 0);
    int stock = 10, tomorrow = 0, later = 0;
    double total = 0;
    for (int day = 0; day < 40; day++) {
        stock += tomorrow;
        tomorrow = later;
        later = stock + tomorrow < p[0] ? p[0] + p[1] - stock - tomorrow : 0;
        const int sold = std::min(stock, world.poisson(4));
        stock -= sold;
        total += 5 * sold - 0.25 * stock - (later ? 8 + 2 * later : 0);
    }
    return total;
}

// Ten Bernoulli arms and 200 pulls. p: the rule (UCB, epsilon-greedy, softmax), its exploration, and a prior count.
extern "C" double bandit(uint64_t seed, const double* p) {
    const int ARMS = 10;
    Stream world(seed, 0), own(seed, 1);
    double rate[ARMS], wins[ARMS], pulls[ARMS], total = 0;
    for (int arm = 0; arm < ARMS; arm++) {
        rate[arm] = world.uniform();
        wins[arm] = 0.7 * p[2];
        pulls[arm] = p[2];
    }
    for (int step = 0; step < 200; step++) {
        int best = 0;
        double highest = -1e300, time = std::log(step + 2.0);
        for (int arm = 0; arm < ARMS; arm++) {
            double value = wins[arm] / pulls[arm];
            if (p[0] == 0) value += p[1] * std::sqrt(time / pulls[arm]);
            if (p[0] == 2) value -= p[1] * std::log(own.exponential());
            if (value > highest) highest = value, best = arm;
        }
        if (p[0] == 1 && own.uniform() < p[1]) best = own.below(ARMS);
        const int won = world.uniform() < rate[best];
        wins[best] += won;
        pulls[best]++;
        total += won;
    }
    return total;
}

// Differential evolution with 600 evaluations of a shifted Rastrigin function in 6 dimensions.
// p: the population, the weight, the crossover rate, and whether mutation starts from the best member.
extern "C" double evolution(uint64_t seed, const double* p) {
    const int D = 6, size = p[0];
    Stream world(seed, 0), own(seed, 1);
    double shift[D], members[64][D], costs[64];
    for (double& value : shift) value = 6 * world.uniform() - 3;
    auto cost = [&](const double* x) {
        double sum = 0;
        for (int d = 0; d < D; d++) sum += std::pow(x[d] - shift[d], 2) + 3 - 3 * cosf(2 * M_PI * (x[d] - shift[d]));
        return sum;
    };
    for (int i = 0; i < size; i++) {
        for (double& value : members[i]) value = 10 * own.uniform() - 5;
        costs[i] = cost(members[i]);
    }
    int best = std::min_element(costs, costs + size) - costs;
    for (int used = size; used < 600; used++) {
        const int i = used % size, base = p[3] ? best : own.below(size), forced = own.below(D);
        const int a = own.below(size), b = (a + 1 + own.below(size - 1)) % size;
        double trial[D];
        for (int d = 0; d < D; d++) {
            const double mutant = std::clamp(members[base][d] + p[1] * (members[a][d] - members[b][d]), -5.0, 5.0);
            trial[d] = d == forced || own.uniform() < p[2] ? mutant : members[i][d];
        }
        if (const double value = cost(trial); value <= costs[i]) {
            std::copy(trial, trial + D, members[i]);
            costs[i] = value;
            if (value < costs[best]) best = i;
        }
    }
    return -costs[best];
}

// Simulated annealing of a tour of 40 towns, for 5,000 moves. p: the first and last temperatures, the power of the
// cooling curve, the share of moves that reverse a part (the rest move one town), and a move's mean reach.
extern "C" double annealing(uint64_t seed, const double* p) {
    const int N = 40, STAGES = 50, MOVES = 100;
    Stream world(seed, 0), own(seed, 1);
    float x[N], y[N], distance[N][N];
    int tour[N + 1];
    for (int i = 0; i < N; i++) x[i] = world.uniform(), y[i] = world.uniform(), tour[i] = i;
    tour[N] = 0;
    for (int i = 0; i < N; i++)
        for (int j = 0; j < N; j++) distance[i][j] = std::sqrt((x[i] - x[j]) * (x[i] - x[j]) + (y[i] - y[j]) * (y[i] - y[j]));
    auto d = [&](int i, int j) { return distance[tour[i]][tour[j]]; };
    for (int stage = 0; stage < STAGES; stage++) {
        const double temperature = p[0] * std::pow(p[1] / p[0], std::pow(stage / (STAGES - 1.0), p[2]));
        for (int move = 0; move < MOVES; move++) {
            const int from = own.below(N - 1), to = (from + 1 + int(-p[4] * logf(own.uniform()))) % (N - 1);
            const int i = 1 + std::min(from, to), j = 1 + std::max(from, to);
            if (i == j) continue;
            const bool reverses = own.uniform() < p[3];
            const double longer = reverses
                ? d(i - 1, j) + d(i, j + 1) - d(i - 1, i) - d(j, j + 1)
                : d(i - 1, i + 1) + d(j, i) + d(i, j + 1) - d(i - 1, i) - d(i, i + 1) - d(j, j + 1);
            if (longer > 0 && (longer > 12 * temperature || longer > -temperature * logf(own.uniform()))) continue;
            if (reverses) std::reverse(tour + i, tour + j + 1);
            else std::rotate(tour + i, tour + i + 1, tour + j + 1);
        }
    }
    double length = 0;
    for (int i = 0; i < N; i++) length += d(i, i + 1);
    return -length;
}

// A PID controller holds a mass of unknown size in place against gusts, from noisy readings and with a limited motor.
// p: the three gains, and the weight of the newest reading in its filter.
extern "C" double controller(uint64_t seed, const double* p) {
    Stream world(seed, 0);
    const double mass = 0.5 + 1.5 * world.uniform();
    double place = 2 * world.uniform() - 1, speed = 0, gust = 0, filtered = place, sum = 0, cost = 0;
    for (int step = 0; step < 200; step++) {
        if (world.uniform() < 0.03) gust = 2 * world.uniform() - 1;
        const double change = p[3] * (place + 0.2 * (world.uniform() - 0.5) - filtered);
        filtered += change;
        sum += 0.1 * filtered;
        const double force = std::clamp(-p[0] * filtered - p[1] * sum - p[2] * change / 0.1, -3.0, 3.0);
        speed += 0.1 * ((force + gust) / mass - 0.2 * speed);
        place += 0.1 * speed;
        cost += std::abs(place) + 0.1 * force * force;
    }
    return -cost;
}

// Packing 120 items into bins as they arrive. A bin's appeal is its fullness, plus p[0] if the item leaves less than
// p[1] free, and otherwise less p[2] if it leaves less than p[3]. A new bin is opened when no appeal exceeds p[4].
extern "C" double packing(uint64_t seed, const double* p) {
    Stream world(seed, 0);
    const double smallest = 0.1 + 0.15 * world.uniform();
    double free[120];
    int bins = 0;
    for (int item = 0; item < 120; item++) {
        const double size = smallest + 0.35 * world.uniform();
        int best = bins;
        double highest = p[4];
        for (int bin = 0; bin < bins; bin++) {
            const double left = free[bin] - size;
            const double appeal = 1 - left + (left < p[1] ? p[0] : left < p[3] ? -p[2] : 0);
            if (left >= 0 && appeal > highest) highest = appeal, best = bin;
        }
        if (best == bins) free[bins++] = 1;
        free[best] -= size;
    }
    return -bins;
}

extern "C" void play(double (*problem)(uint64_t, const double*), const double* p, uint64_t first, int n, double* scores) {
    for (int i = 0; i < n; i++) scores[i] = problem(first + i, p);
}
