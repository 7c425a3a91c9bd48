// vis INPUT OUTPUT: prints the tour's length and draws it in vis.html. An invalid answer scores 0.
#include "../points.h"

static int reject(const char* reason) {
    printf("%s\nScore = 0\n", reason);
    return 0;
}

int main(int argc, char** argv) {
    FILE* output = argc == 3 ? fopen(argv[2], "r") : nullptr;
    if (!output || !read_points(fopen(argv[1], "r"))) return fputs("Usage: vis INPUT OUTPUT\n", stderr), 1;
    int tour[MAX_N];
    bool visited[MAX_N] = {};
    for (int i = 0; i < n; i++) {
        if (fscanf(output, "%d", &tour[i]) != 1) return reject("The tour is too short");
        if (tour[i] < 0 || tour[i] >= n) return reject("There is no such point");
        if (visited[tour[i]]) return reject("A point is visited twice");
        visited[tour[i]] = true;
    }
    FILE* page = fopen("vis.html", "w");
    if (!page) return perror("vis.html"), 1;
    fputs("<svg viewBox='0 0 10000 10000' height='95%'><polygon fill='none' stroke='black' stroke-width='20' points='", page);
    double length = 0;
    for (int i = 0; i < n; i++) {
        length += distance(tour[i], tour[(i + 1) % n]);
        fprintf(page, "%d,%d ", x[tour[i]], y[tour[i]]);
    }
    fputs("'/></svg>\n", page);
    printf("Score = %.0f\n", length);
}
