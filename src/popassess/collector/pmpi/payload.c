/* The bytes that a call moves. Each function reads only arguments that are significant on this rank. */
#include "profiler.h"

uint64_t message_bytes(MPI_Count count, MPI_Datatype type, int peer)
{
    MPI_Count size = 0;
    if (count <= 0 || peer == MPI_PROC_NULL) return 0;
    REAL(PMPI_Type_size_x)(type, &size);
    return size > 0 ? count * size : 0;
}

static int blocks(MPI_Comm comm, int root)
{
    int between_groups, rank, size;
    REAL(PMPI_Comm_test_inter)(comm, &between_groups);
    if (between_groups) {
        REAL(PMPI_Comm_remote_size)(comm, &size);
        rank = MPI_ROOT;
    } else {
        REAL(PMPI_Comm_size)(comm, &size);
        REAL(PMPI_Comm_rank)(comm, &rank);
    }
    return root == EVERY_RANK || root == rank ? size : 0;
}

uint64_t block_bytes(MPI_Count count, MPI_Datatype type, MPI_Comm comm, int root)
{
    return message_bytes(count * blocks(comm, root), type, EVERY_RANK);
}

uint64_t vector_bytes(const void *counts, int width, MPI_Datatype type, MPI_Comm comm, int root)
{
    MPI_Count count = 0;
    for (int i = blocks(comm, root); i--;)
        count += width == sizeof(int) ? ((const int *)counts)[i] : ((const MPI_Count *)counts)[i];
    return message_bytes(count, type, EVERY_RANK);
}

#ifdef MPI_Type_f2c /* a cast, in MPICH */
MPI_Datatype fortran_type(const void *handle) { return MPI_Type_f2c(*(const MPI_Fint *)handle); }
MPI_Comm fortran_comm(const void *handle) { return MPI_Comm_f2c(*(const MPI_Fint *)handle); }
#else
MPI_Datatype fortran_type(const void *handle) { return REAL(PMPI_Type_f2c)(*(const MPI_Fint *)handle); }
MPI_Comm fortran_comm(const void *handle) { return REAL(PMPI_Comm_f2c)(*(const MPI_Fint *)handle); }
#endif
