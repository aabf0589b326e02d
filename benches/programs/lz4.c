#include "lz4.h"
#include "lz4hc.h"
#include "text.h"

int main(void) {
  int size = 4 << 20, room = LZ4_compressBound(size), packed_size = 0;
  char *text = make_text(size), *packed = malloc(room), *unpacked = malloc(size);
  for (int round = 0; round < 8; round++) {
    packed_size = round ? LZ4_compress_fast(text, packed, size, room, round) : LZ4_compress_HC(text, packed, size, room, 6);
    for (int again = 0; again < 4; again++) LZ4_decompress_safe(packed, unpacked, packed_size, size);
    print_checksum(packed, packed_size);
  }
  return memcmp(text, unpacked, size) != 0;
}
