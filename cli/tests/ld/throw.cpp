#include <iostream>
#include <map>
#include <stdexcept>
#include <string>

template <class Value> void store(Value value) {
    std::map<std::string, Value> table{{"key", value}};
    throw std::runtime_error("no room for " + std::to_string(table["key"]));
}

int main() {
    try {
        store(3);
    } catch (const std::exception &problem) {
        std::cout << problem.what() << std::endl;
    }
}
