/* Heat conduction in an insulated plate, part of which is coated with burning fuel.
 *
 * The rows are shared equally among the ranks. That is the planted flaw: only rows with fuel cost
 * time in burn_fuel, and they all lie at one end, so the ranks at the other end wait.
 *
 * usage: heat [CELLS_PER_SIDE [STEPS]] */
#include <math.h>
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>

#define DIFFUSIVITY 0.2 /* the explicit scheme is stable up to 0.25 */
#define FUELLED_SHARE 0.65
#define ACTIVATION 2.0
#define BURN_RATE 0.02
#define BURN_SUBSTEPS 6 /* the reaction is faster than conduction */

struct plate {
    int columns, rows, first_row; /* this rank's rows, with one halo row on each side */
    int above, below;
    double *heat, *next, *fuel;
};

static double *row_of(const struct plate *plate, double *field, int row)
{
    return field + (size_t)row * plate->columns;
}

static struct plate set_up(int cells, int rank, int ranks)
{
    struct plate plate = { .columns = cells, .first_row = (long)cells * rank / ranks };
    plate.rows = (long)cells * (rank + 1) / ranks - plate.first_row;
    plate.above = rank > 0 ? rank - 1 : MPI_PROC_NULL;
    plate.below = rank < ranks - 1 ? rank + 1 : MPI_PROC_NULL;
    size_t size = (size_t)(plate.rows + 2) * cells;
    plate.heat = calloc(size, sizeof(double));
    plate.next = calloc(size, sizeof(double));
    plate.fuel = calloc(size, sizeof(double));
    if (!plate.heat || !plate.next || !plate.fuel) {
        fputs("heat: out of memory\n", stderr);
        MPI_Abort(MPI_COMM_WORLD, 1);
    }
    for (int row = 1; row <= plate.rows; row++)
        for (int column = 0; column < cells; column++) {
            double x = (column + 0.5) / cells, y = (plate.first_row + row - 0.5) / cells;
            row_of(&plate, plate.heat, row)[column] = 1 + x * (1 - y);
            row_of(&plate, plate.fuel, row)[column] = y < FUELLED_SHARE;
        }
    return plate;
}

void exchange_halos(struct plate *plate)
{
    int count = plate->columns;
    double *top = row_of(plate, plate->heat, 1), *bottom = row_of(plate, plate->heat, plate->rows);
    for (int column = 0; column < count; column++) { /* the plate's own edges keep these mirror images */
        top[column - count] = top[column];
        bottom[column + count] = bottom[column];
    }
    MPI_Sendrecv(top, count, MPI_DOUBLE, plate->above, 0, bottom + count, count, MPI_DOUBLE, plate->below, 0,
                 MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    MPI_Sendrecv(bottom, count, MPI_DOUBLE, plate->below, 1, top - count, count, MPI_DOUBLE, plate->above, 1,
                 MPI_COMM_WORLD, MPI_STATUS_IGNORE);
}

/* One explicit step of conduction. Returns the highest temperature on the plate. */
double conduct_heat(struct plate *plate)
{
    int columns = plate->columns;
    double mine = 0, hottest, *old = plate->heat;
    for (int row = 1; row <= plate->rows; row++) {
        double *here = row_of(plate, old, row), *next = row_of(plate, plate->next, row);
        for (int column = 0; column < columns; column++) {
            double left = here[column - (column > 0)], right = here[column + (column < columns - 1)];
            double around = left + right + here[column - columns] + here[column + columns];
            next[column] = here[column] + DIFFUSIVITY * (around - 4 * here[column]);
            if (next[column] > mine) mine = next[column];
        }
    }
    plate->heat = plate->next;
    plate->next = old;
    MPI_Allreduce(&mine, &hottest, 1, MPI_DOUBLE, MPI_MAX, MPI_COMM_WORLD);
    return hottest;
}

/* Turns fuel into heat at the Arrhenius rate. Returns the heat released on the whole plate. */
double burn_fuel(struct plate *plate)
{
    double mine = 0, released;
    for (int row = 1; row <= plate->rows; row++) {
        double *heat = row_of(plate, plate->heat, row), *fuel = row_of(plate, plate->fuel, row);
        if (fuel[0] == 0) continue;
        for (int substep = 0; substep < BURN_SUBSTEPS; substep++)
            for (int column = 0; column < plate->columns; column++) {
                double burnt = fuel[column] * BURN_RATE * exp(-ACTIVATION / heat[column]);
                fuel[column] -= burnt;
                heat[column] += burnt;
                mine += burnt;
            }
    }
    MPI_Allreduce(&mine, &released, 1, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
    return released;
}

double total_heat(const struct plate *plate)
{
    double mine = 0, total;
    for (int row = 1; row <= plate->rows; row++)
        for (int column = 0; column < plate->columns; column++) mine += row_of(plate, plate->heat, row)[column];
    MPI_Allreduce(&mine, &total, 1, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
    return total;
}

int main(int argc, char **argv)
{
    int rank, ranks;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &ranks);
    int cells = argc > 1 ? atoi(argv[1]) : 1024, steps = argc > 2 ? atoi(argv[2]) : 20;
    if (cells < ranks || steps < 1) {
        if (rank == 0) fputs("usage: heat [CELLS_PER_SIDE [STEPS]], with a row or more for each rank\n", stderr);
        MPI_Finalize();
        return 2;
    }

    struct plate plate = set_up(cells, rank, ranks);
    double expected = total_heat(&plate), hottest = 0;
    for (int step = 0; step < steps; step++) {
        exchange_halos(&plate);
        hottest = conduct_heat(&plate);
        expected += burn_fuel(&plate);
    }

    /* No heat leaves the plate, so a wrong halo shows as a wrong total. */
    double error = fabs(total_heat(&plate) / expected - 1);
    int conserved = error < 1e-10;
    if (rank == 0)
        printf("hottest cell %.9f; energy %s (relative error %.1e)\n", hottest, conserved ? "conserved" : "LOST",
               error);
    free(plate.heat);
    free(plate.next);
    free(plate.fuel);
    MPI_Finalize();
    return !conserved;
}
