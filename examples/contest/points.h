// The input: N, then N lines of "x y". The answer: the points' indices in the order of the tour.
#include <math.h>
#include <stdio.h>

const int MAX_N = 200;
static int n, x[MAX_N], y[MAX_N];

static bool read_points(FILE* file) {
    if (!file || fscanf(file, "%d", &n) != 1 || n < 1 || n > MAX_N) return false;
    for (int i = 0; i < n; i++)
        if (fscanf(file, "%d %d", &x[i], &y[i]) != 2) return false;
    return true;
}

static double distance(int a, int b) {
    return sqrt((x[a] - x[b]) * (x[a] - x[b]) + (y[a] - y[b]) * (y[a] - y[b]));
}

static inline void nearest_neighbour(int* tour) {
    for (int i = 0; i < n; i++) tour[i] = i;
    for (int i = 1; i < n; i++)
        for (int j = i + 1; j < n; j++)
            if (distance(tour[i - 1], tour[j]) < distance(tour[i - 1], tour[i])) {
                int nearer = tour[j];
                tour[j] = tour[i], tour[i] = nearer;
            }
}
