! A correct loop, and then a race.
program sums
  implicit none
  integer :: i
  real :: cells(1000), total
  total = 0
  !$omp parallel
  !$omp do
  do i = 1, 1000
    cells(i) = i
  end do
  !$omp do reduction(+:total)
  do i = 1, 1000
    total = total + cells(1001 - i)
  end do
  !$omp end parallel
  call add_up(cells, total)
  print *, total
end program

subroutine add_up(cells, total)
  real :: cells(1000), total
  !$omp parallel do
  do i = 1, 1000
    total = total + cells(i) ! sum
  end do
end subroutine
