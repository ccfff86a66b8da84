/* A race, for a program whose own source has no OpenMP. */
int total;

void add_up(void)
{
#pragma omp parallel for
    for (int i = 0; i < 1000; i++)
        total += i; /* sum */
}
