! Polymorphic arguments, which only flang passes in a C descriptor.
module shapes
  use iso_c_binding
  implicit none

  type :: shape
    integer(8) :: id
  end type

  type, extends(shape) :: circle
    integer(8) :: radius
  end type

  type(circle), target :: circles(3) = [circle(1, 10), circle(2, 20), circle(3, 30)]

contains

  integer(8) function measure(s)
    class(shape) :: s(:)
    select type (s)
    type is (circle)
      measure = 2000 + sum(s%radius)
    type is (shape)
      measure = 1000 + sum(s%id)
    class default
      measure = -1
    end select
  end function

  integer(8) function identify(x)
    class(*) :: x(:)
    select type (x)
    type is (integer(8))
      identify = 1000 + sum(x)
    type is (character(*))
      identify = 2000 + len(x)
    class is (shape)
      identify = 3000 + measure(x)
    class default
      identify = -1
    end select
  end function

  integer(8) function point_at_circles(p)
    class(shape), pointer :: p(:)
    p => circles
    point_at_circles = 0
  end function
end module
