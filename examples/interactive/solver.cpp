// Guess the arithmetic or the geometric middle of the numbers still possible.
#include <math.h>
#include <stdio.h>
#include <string.h>

int main(int argc, char** argv) {
    const bool geometric = argc > 1 && !strcmp(argv[1], "geometric");
    long low = 1, high;
    if (scanf("%ld", &high) != 1) return 1;
    for (char reply = 0; reply != '=';) {
        long guess = geometric ? lround(sqrt(low * high)) : (low + high) / 2;
        printf("%ld\n", guess);
        fflush(stdout);
        if (scanf(" %c", &reply) != 1) return 1;
        if (reply == '<') high = guess - 1;
        if (reply == '>') low = guess + 1;
    }
}
