// Functions that take 50%, 30% and 20% of the time, with no MPI.
#include <algorithm>
#include <vector>

#include "burn.h"

namespace physics {
template <int N> struct Grid {
    __attribute__((noinline)) void relax() { BURN(0.5); }
};
}

static inline __attribute__((always_inline)) void smooth() { BURN(0.3); }

__attribute__((noinline)) static bool slowly_less(int a, int b)
{
    BURN(0.2);
    return a < b;
}

__attribute__((noinline)) void time_step()
{
    physics::Grid<3>().relax();
    smooth();
    std::vector<int> pair = { 2, 1 };
    std::sort(pair.begin(), pair.end(), slowly_less);
}

int main()
{
    time_step();
    return 0;
}
