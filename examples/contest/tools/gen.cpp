// gen seeds.txt: writes in/0000.txt, in/0001.txt, ..., one for each line of the file.
#include <stdio.h>
#include <sys/stat.h>

static unsigned long long state;

static int below(int limit) {
    state = state * 6364136223846793005ULL + 1442695040888963407ULL;
    return ((state ^ state >> 29) * 0xBF58476D1CE4E5B9ULL >> 33) % limit;
}

int main(int argc, char** argv) {
    FILE* seeds = argc == 2 ? fopen(argv[1], "r") : nullptr;
    if (!seeds) return fputs("Usage: gen seeds.txt\n", stderr), 1;
    mkdir("in", 0777);
    for (int line = 0; fscanf(seeds, "%llu", &state) == 1; line++) {
        char name[32];
        snprintf(name, sizeof name, "in/%04d.txt", line);
        FILE* input = fopen(name, "w");
        if (!input) return perror(name), 1;
        int n = 20 + below(181);
        fprintf(input, "%d\n", n);
        for (int i = 0; i < 2 * n; i++) fprintf(input, "%d%c", below(10000), i % 2 ? '\n' : ' ');
        fclose(input);
    }
}
