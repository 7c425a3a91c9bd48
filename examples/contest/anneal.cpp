// Anneal the greedy tour by reversing segments, for as many milliseconds as the first argument says.
#include <stdlib.h>
#include <time.h>

#include "points.h"

static double milliseconds() {
    timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * 1e3 + now.tv_nsec / 1e6;
}

int main(int argc, char** argv) {
    const double start = milliseconds(), budget = 0.9 * (argc > 1 ? atof(argv[1]) : 50);
    const double hottest = getenv("TEMPERATURE") ? atof(getenv("TEMPERATURE")) : 200;
    if (!read_points(stdin)) return 1;
    int tour[MAX_N];
    nearest_neighbour(tour);
    long moves = 0;
    for (double left; (left = 1 - (milliseconds() - start) / budget) > 0;) {
        for (int k = 0; k < 100; k++, moves++) {
            int i = rand() % n, j = rand() % n;
            if (i >= j) continue;
            int a = tour[i], b = tour[i + 1], c = tour[j], d = tour[(j + 1) % n];
            double longer = distance(a, c) + distance(b, d) - distance(a, b) - distance(c, d);
            if (longer > -hottest * left * log(drand48())) continue;
            for (i++; i < j; i++, j--) {
                int held = tour[i];
                tour[i] = tour[j], tour[j] = held;
            }
        }
    }
    for (int i = 0; i < n; i++) printf("%d\n", tour[i]);
    fprintf(stderr, "[DATA] N = %d\nSimulations = %ld\n", n, moves);
}
