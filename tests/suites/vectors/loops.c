/* Loops that Clang vectorizes into the idioms of media and numeric code. Each buffer has 1024 bytes. */
typedef unsigned char u8;
typedef signed char s8;
typedef unsigned short u16;
typedef short s16;
typedef unsigned u32;
typedef int s32;
typedef unsigned long u64;
typedef long s64;

#define KERNEL(name, In, Out) \
  void name(const In *restrict a, const In *restrict b, const In *restrict c, Out *restrict out, int n)
#define EACH for (int i = 0; i < n; i++)
#define SUM(type, term) { type sum = 0; EACH sum += term; *out = sum; }
#define MIN(x, y) ((x) < (y) ? (x) : (y))
#define MAX(x, y) ((x) > (y) ? (x) : (y))
#define CLAMP(x, low, high) MIN(MAX(x, low), high)
#define ABS __builtin_abs

KERNEL(average_bytes, u8, u8) { EACH out[i] = (a[i] + b[i] + 1) >> 1; }
KERNEL(average_words, u16, u16) { EACH out[i] = (a[i] + b[i] + 1) >> 1; }
KERNEL(distance_bytes, u8, u8) { EACH out[i] = ABS(a[i] - b[i]); }
KERNEL(distance_words, u16, u32) { EACH out[i] = ABS(a[i] - b[i]); }
KERNEL(alpha_blend, u8, u8) { EACH out[i] = (a[i] * c[i] + b[i] * (255 - c[i])) / 255; }
KERNEL(brighten, u8, u8) { EACH out[i] = MIN(a[i] * 300 >> 8, 255); }
KERNEL(sharpen, u8, u8) { EACH out[i] = CLAMP(5 * a[i] - 2 * b[i] - 2 * c[i], 0, 255); }
KERNEL(threshold, u8, u8) { EACH out[i] = a[i] > b[i] ? c[i] : a[i] >> 2; }
KERNEL(upper_case, u8, u8) { EACH out[i] = a[i] >= 'a' && a[i] <= 'z' ? a[i] - 32 : a[i]; }
KERNEL(grey, u8, u8) { EACH out[i] = (77 * a[3 * i] + 150 * a[3 * i + 1] + 29 * a[3 * i + 2]) >> 8; }
KERNEL(swap_channels, u8, u8) { EACH out[4 * i] = a[4 * i + 2], out[4 * i + 1] = a[4 * i + 1] / 2, out[4 * i + 2] = a[4 * i], out[4 * i + 3] = b[i]; }
KERNEL(interleave_three, u8, u8) { EACH out[3 * i] = a[i], out[3 * i + 1] = b[i], out[3 * i + 2] = c[i]; }
KERNEL(widen_bytes, s8, s32) { EACH out[i] = a[i] * b[i] + c[i]; }
KERNEL(bytes_to_float, u8, float) { EACH out[i] = a[i] * 0.25f; }
KERNEL(high_signed, s16, s16) { EACH out[i] = a[i] * b[i] >> 16; }
KERNEL(high_unsigned, u16, u16) { EACH out[i] = (u32)a[i] * b[i] >> 18; }
KERNEL(fixed_point, s16, s16) { EACH out[i] = CLAMP((a[i] * b[i] + 0x4000) >> 15, -32768, 32767); }
KERNEL(mix_samples, s16, s16) { EACH out[i] = CLAMP(a[i] + b[i] + c[i], -32768, 32767); }
KERNEL(words_to_bytes, s16, s8) { EACH out[i] = CLAMP(a[i], -128, 127); }
KERNEL(whole_products, s16, s32) { EACH out[i] = a[i] * b[i]; }
KERNEL(unsigned_products, u16, u32) { EACH out[i] = (u32)a[i] * b[i]; }
KERNEL(neighbour_products, s16, u32) { EACH out[i] = (u32)(a[2 * i] * b[2 * i]) + a[2 * i + 1] * b[2 * i + 1]; }
KERNEL(filter, s16, s32) { EACH out[i] = 3 * a[i] - 70 * a[i + 1] + 900 * a[i + 2] - 70 * a[i + 3] + 11 * a[i + 4]; }
KERNEL(stereo_to_mono, s16, s16) { EACH out[i] = (a[2 * i] + a[2 * i + 1]) / 2; }
KERNEL(dwords_to_bytes, s32, u8) { EACH out[i] = CLAMP(a[i], 0, 255); }
KERNEL(dwords_to_words, s32, u16) { EACH out[i] = CLAMP(a[i] >> 3, 0, 65535); }
KERNEL(video_range, s32, u8) { EACH out[i] = a[i] < 16 ? 16 : a[i] > 235 ? 235 : a[i]; }
KERNEL(signed_range, s32, s16) { EACH out[i] = a[i] < -999 ? -999 : a[i] > 32767 ? 32767 : a[i]; }
KERNEL(saturate_words, s16, u8) { EACH out[i] = a[i] < 0 ? 0 : a[i] > 255 ? 255 : a[i]; }
KERNEL(alpha_channel, u8, u16) { EACH out[i] = a[4 * i + 3] * 257 + (s8)a[4 * i]; }
KERNEL(four_planes, u16, u16) { EACH out[4 * i] = a[i], out[4 * i + 1] = b[i], out[4 * i + 2] = c[i], out[4 * i + 3] = a[i] + 1; }
KERNEL(low_bytes, u32, u8) { EACH out[i] = a[i] >> 3; }
KERNEL(hash_dwords, u32, u32) { EACH { u32 x = a[i] * 0x9E3779B1; out[i] = (x ^ x >> 15) + (b[i] << 7 | b[i] >> 25); } }
KERNEL(divide, s32, s32) { EACH out[i] = a[i] / 7 + (u32)b[i] % 1000; }
KERNEL(shift_each, u32, u32) { EACH out[i] = a[i] >> (b[i] & 31) | c[i] << (b[i] & 7); }
KERNEL(wide_products, u32, u64) { EACH out[i] = (u64)a[i] * b[i] + c[i]; }
KERNEL(signed_wide_products, s32, s32) { EACH out[i] = (s64)a[i] * b[i] >> 20; }
KERNEL(store_if, s32, s32) { EACH if (a[i] > b[i]) out[i] = c[i]; }
KERNEL(look_up, u32, u32) { EACH out[i] = b[a[i] & 255] + 1; }
KERNEL(reverse, u32, u32) { EACH out[i] = __builtin_bswap32(a[n - 1 - i]); }
KERNEL(mix_qwords, u64, u64) { EACH out[i] = (a[i] ^ a[i] >> 33) + MAX(b[i], c[i]); }
KERNEL(sum_bytes, u8, u32) SUM(u32, a[i])
KERNEL(sum_bytes_wide, u8, u64) SUM(u64, a[i])
KERNEL(sum_distances, u8, u32) SUM(u32, ABS(a[i] - b[i]))
KERNEL(sum_squares, u8, u32) SUM(u32, (a[i] - b[i]) * (a[i] - b[i]))
KERNEL(count_equal, u8, u32) SUM(u32, a[i] == b[i])
KERNEL(dot_bytes, s8, u32) SUM(u32, a[i] * b[i])
KERNEL(dot_words, s16, u32) SUM(u32, a[i] * b[i])
KERNEL(sum_words, s16, u32) SUM(u32, a[i])
KERNEL(sum_dwords, s32, s64) SUM(s64, a[i])
KERNEL(count_bits, u64, u64) SUM(u64, __builtin_popcountl(a[i]))
KERNEL(greatest, s32, s32) { s32 most = 0; EACH most = MAX(most, a[i]); *out = most; }
KERNEL(scale_and_add, float, float) { EACH out[i] = a[i] * 1.5f + b[i]; }
KERNEL(rectify, float, float) { EACH out[i] = a[i] > 0 ? a[i] : b[i] * 0.5f; }
KERNEL(complex_product, float, float) { EACH out[2 * i] = a[2 * i] * b[2 * i] - a[2 * i + 1] * b[2 * i + 1], out[2 * i + 1] = a[2 * i] * b[2 * i + 1] + a[2 * i + 1] * b[2 * i]; }
KERNEL(quantize, float, s16) { EACH out[i] = a[i] > -100 && a[i] < 100 ? (s16)(a[i] * 300) : 0; }
KERNEL(to_double, float, double) { EACH out[i] = (double)a[i] * b[i]; }
KERNEL(to_single, double, float) { EACH out[i] = MIN(a[i], b[i]); }
