#include "libdeflate.h"
#include "text.h"

int main(void) {
  size_t size = 1 << 20;
  char *text = make_text(size), *packed = malloc(2 * size), *unpacked = malloc(size);
  for (int level = 1; level <= 10; level += 3) {
    size_t packed_size = libdeflate_gzip_compress(libdeflate_alloc_compressor(level), text, size, packed, 2 * size);
    for (int again = 0; again < 8; again++)
      if (libdeflate_gzip_decompress(libdeflate_alloc_decompressor(), packed, packed_size, unpacked, size, 0)) return 1;
    print_checksum(packed, packed_size);
    printf("%x\n", libdeflate_adler32(1, unpacked, size));
  }
  return memcmp(text, unpacked, size) != 0;
}
