! mpif.h, with a call whose string length is a hidden argument.
program old_style
  implicit none
  include 'mpif.h'
  integer :: ierr, handle, values(5)
  values = 1
  call MPI_Init(ierr)
  call MPI_Pcontrol(1)
  call MPI_Allreduce(MPI_IN_PLACE, values, 5, MPI_INTEGER, MPI_SUM, MPI_COMM_WORLD, ierr)
  call MPI_File_open(MPI_COMM_WORLD, 'named.dat', MPI_MODE_CREATE + MPI_MODE_WRONLY, MPI_INFO_NULL, handle, ierr)
  call MPI_File_close(handle, ierr)
  call MPI_Pcontrol(0)
  call MPI_Finalize(ierr)
  if (values(5) /= 2) error stop
end program
