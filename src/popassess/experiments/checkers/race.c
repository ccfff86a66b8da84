/* A data race that Archer must find. */
int shared;

int main(void)
{
#pragma omp parallel num_threads(2)
    shared++;
    return 0;
}
