// Looks ahead by the number of moves in its argument.
#include <algorithm>
#include <iostream>
#include <string>
#include <vector>

std::vector<int> coins;

// How far the mover gets ahead, with the coins from `left` to `right` still there.
int lead(int left, int right, int depth) {
    if (left > right || depth == 0) return 0;
    return std::max(coins[left] - lead(left + 1, right, depth - 1), coins[right] - lead(left, right - 1, depth - 1));
}

int main(int, char** arguments) {
    int depth = std::stoi(arguments[1]);
    for (int count; std::cin >> count;) {
        coins.resize(count);
        for (int& coin : coins) std::cin >> coin;
        int left = coins.front() - lead(1, count - 1, depth - 1);
        int right = coins.back() - lead(0, count - 2, depth - 1);
        std::cout << (left >= right ? "left" : "right") << std::endl;
    }
}
