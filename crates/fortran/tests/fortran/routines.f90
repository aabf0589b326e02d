! Routines that take Tinsel's descriptors, and that pass their own to a callback.
module routines
  use iso_c_binding
  implicit none

  type, bind(C) :: particle
    integer(c_int) :: id
    real(c_double) :: position(3)
  end type

  abstract interface
    subroutine visitor(x) bind(C)
      type(*) :: x(..)
    end subroutine
  end interface

contains

  ! The elements in array element order, as the digits of a number in base 100.
  integer(c_int64_t) function digits_of(a) bind(C)
    integer(c_int) :: a(:, :)
    integer :: i, j
    digits_of = 0
    do j = 1, size(a, 2)
      do i = 1, size(a, 1)
        digits_of = digits_of * 100 + a(i, j)
      end do
    end do
  end function

  integer(c_int64_t) function negate(x) bind(C)
    real(c_double) :: x(:)
    x = -x
    negate = size(x)
  end function

  integer(c_int64_t) function ids_of(p) bind(C)
    type(particle) :: p(:)
    ids_of = sum(p%id)
  end function

  integer(c_int64_t) function mark(words) bind(C)
    character(kind=c_char, len=*) :: words(:)
    words = '#'
    mark = len(words)
  end function

  integer(c_int64_t) function rank_and_size(x) bind(C)
    type(*) :: x(..)
    rank_and_size = rank(x) * 1000000 + size(x)
  end function

  integer(c_int64_t) function pointer_bounds(p) bind(C)
    integer(c_int), pointer :: p(:, :)
    pointer_bounds = -1
    if (associated(p)) pointer_bounds = lbound(p, 1) * 1000000 + ubound(p, 2) * 1000 + p(lbound(p, 1) + 1, ubound(p, 2))
  end function

  integer(c_int64_t) function toggle_allocation(a) bind(C)
    integer(c_int), allocatable :: a(:, :)
    toggle_allocation = 0
    if (allocated(a)) then
      toggle_allocation = sum(a)
      deallocate (a)
    else
      allocate (a(-2:1, 5:7))
      a = 0
      a(0, 6) = 42
    end if
  end function

  ! Shows the callback one array of each type.
  integer(c_int64_t) function show_types(callback) bind(C)
    type(c_funptr), value :: callback
    procedure(visitor), pointer :: visit
    integer(1) :: i1(2); integer(2) :: i2(2); integer(4) :: i4(2); integer(8) :: i8(2); integer(16) :: i16(2)
    logical(1) :: l1(2); logical(2) :: l2(2); logical(4) :: l4(2); logical(8) :: l8(2)
    real(4) :: r4(2); real(8) :: r8(2); real(10) :: r10(2)
    complex(4) :: z4(2); complex(8) :: z8(2); complex(10) :: z10(2)
    character(kind=1, len=5) :: c1(2); character(kind=4, len=5) :: c4(2)
    type(particle) :: p(2)
    call c_f_procpointer(callback, visit)
    call visit(i1); call visit(i2); call visit(i4); call visit(i8); call visit(i16)
    call visit(l1); call visit(l2); call visit(l4); call visit(l8)
    call visit(r4); call visit(r8); call visit(r10)
    call visit(z4); call visit(z8); call visit(z10)
    call visit(c1); call visit(c4); call visit(p)
    show_types = 0
  end function

  integer(c_int64_t) function show_sections(callback) bind(C)
    type(c_funptr), value :: callback
    procedure(visitor), pointer :: visit
    integer(c_int), save :: a(2:11, 3)
    integer :: i
    call c_f_procpointer(callback, visit)
    a = reshape([(i, i=1, 30)], [10, 3])
    call visit(a); call visit(a(9:3:-2, 2)); call visit(a(5:4, :)); call visit(a(4, 3)); call visit(a(:, 2:3))
    show_sections = 0
  end function
end module
