// The exact value of each function, to the 64 bits of the C library's long double.
#define _GNU_SOURCE
#include <math.h>
#include <string.h>

typedef long double real;

// A result, and the size by which its error is judged if that is larger, as where terms cancel.
struct exact {
  real value, scale;
};

static real dot(const double *a, const double *b, int lanes, real *size) {
  real sum = -0.0L;
  for (int i = 0; i < lanes; i++) {
    real term = (real)a[i] * (b ? b[i] : 1);
    sum += term;
    *size += fabsl(term);
  }
  return sum;
}

// `args` holds all lanes of the first operand, then those of the next.
static struct exact evaluate(const char *name, const double *args, int lanes, int lane) {
  const double *a = args, *b = a + lanes, *c = b + lanes;
  real x = a[lane], y = b[lane], z = c[lane], size = 0;
#define IS(function) if (!strcmp(name, #function))
#define UNARY(function) IS(function) return (struct exact){function##l(x)};
  UNARY(exp) UNARY(exp2) UNARY(exp10) UNARY(log) UNARY(log2) UNARY(log10) UNARY(sin) UNARY(cos) UNARY(tan)
  UNARY(asin) UNARY(acos) UNARY(atan) UNARY(sinh) UNARY(cosh) UNARY(tanh)
  IS(pow) return (struct exact){powl(x, y)};
  IS(atan2) return (struct exact){atan2l(x, y)};
  IS(degrees) return (struct exact){x * (180 / M_PIl)};
  IS(radians) return (struct exact){x * (M_PIl / 180)};
  IS(rcp) return (struct exact){1 / x};
  IS(rsqrt) return (struct exact){1 / sqrtl(x)};
  IS(frac) return (struct exact){x - floorl(x)};
  IS(lerp) return (struct exact){x + z * (y - x), fabsl(x) + fabsl(z * (y - x))};
  IS(mad) return (struct exact){x * y + z, fabsl(x * y) + fabsl(z)};
  IS(length) return (struct exact){sqrtl(dot(a, a, lanes, &size))};
  IS(normalize) {
    real length = sqrtl(dot(a, a, lanes, &size));
    return (struct exact){length == 0 ? x : x / length};
  }
  IS(cross) {
    int next = (lane + 1) % 3, last = (lane + 2) % 3;
    real first = (real)a[next] * b[last], second = (real)a[last] * b[next];
    return (struct exact){first - second, fabsl(first) + fabsl(second)};
  }
  real sum = dot(a, strcmp(name, "dot") ? 0 : b, lanes, &size);
  return (struct exact){sum, size};
}

// How far `got` is from the exact result, in units of the last place of a format with this precision and bias.
// A wrong NaN, infinity or sign is infinitely far.
double error_of(const char *name, const double *args, int lanes, int lane, double got, int precision, int bias) {
  struct exact exact = evaluate(name, args, lanes, lane);
  if (isnan(exact.value) || isnan(got)) return isnan(exact.value) && isnan(got) ? 0 : INFINITY;
  if (exact.scale == 0 && !signbit(exact.value) != !signbit(got)) return INFINITY;
  if (isinf(exact.value) || (exact.value == 0 && exact.scale == 0)) return got == exact.value ? 0 : INFINITY;
  real limit = ldexpl(1, bias + 1);
  real value = fmaxl(-limit, fminl(exact.value, limit)), found = fmaxl(-limit, fminl(got, limit));
  int exponent = ilogbl(fmaxl(fabsl(value), exact.scale));
  exponent = exponent < 1 - bias ? 1 - bias : exponent > bias ? bias : exponent;
  return ldexpl(fabsl(found - value), precision - 1 - exponent);
}
