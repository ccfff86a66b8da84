! The same kinds of scene as in hangs.c.
module halo
  use mpi
contains
  subroutine exchange(rank)
    integer :: rank, value, request, copy, error
    call MPI_Comm_dup(MPI_COMM_WORLD, copy, error)
    if (rank == 0) call MPI_Recv(value, 1, MPI_INTEGER, 1, 8, copy, MPI_STATUS_IGNORE, error)
    call MPI_Irecv(value, 1, MPI_INTEGER, 0, 9, copy, request, error)
    call MPI_Wait(request, MPI_STATUS_IGNORE, error)
  end subroutine
end module

program hangs
  use halo
  integer :: rank, error
  integer, pointer, volatile :: nowhere => null()
  call MPI_Init(error)
  call MPI_Comm_rank(MPI_COMM_WORLD, rank, error)
  if (command_argument_count() > 0 .and. rank == 1) nowhere = 1
  call exchange(rank)
  call MPI_Finalize(error)
end program
