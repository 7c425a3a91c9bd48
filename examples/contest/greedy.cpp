// Always go to the nearest point not yet visited.
#include "points.h"

int main() {
    if (!read_points(stdin)) return 1;
    int tour[MAX_N];
    nearest_neighbour(tour);
    for (int i = 0; i < n; i++) printf("%d\n", tour[i]);
    fprintf(stderr, "[DATA] N = %d\n", n);
}
