// Takes the larger coin.
#include <iostream>
#include <vector>

int main() {
    for (int count; std::cin >> count;) {
        std::vector<int> coins(count);
        for (int& coin : coins) std::cin >> coin;
        std::cout << (coins.front() >= coins.back() ? "left" : "right") << std::endl;
    }
}
