! Writes 4,000,000 bytes and their two record marks, and reads them back.
module storage
contains
  subroutine checkpoint(field)
    real :: field(:)
    open (10, file='field.bin', form='unformatted')
    write (10) field
    close (10)
  end subroutine
  subroutine restart(field)
    real :: field(:)
    open (10, file='field.bin', form='unformatted')
    read (10) field
    close (10)
  end subroutine
end module

program files
  use storage
  use mpi
  real, allocatable :: field(:)
  call MPI_Init(ierr)
  allocate (field(1000000), source=1.0)
  call checkpoint(field)
  call restart(field)
  call MPI_Finalize(ierr)
end program
