#include <cmath>
#include <vector>

#include "meshoptimizer.h"
#include "text.h"

int main() {
  const unsigned side = 300;
  std::vector<float> points;
  std::vector<unsigned> triangles;
  for (unsigned at = 0; at < side * side; at++) {
    float x = at % side, y = at / side;
    points.insert(points.end(), {x, y, 9 * std::sin(x / 17) * std::cos(y / 11) + next_random() % 16 / 64.f});
    if (at % side && at / side) triangles.insert(triangles.end(), {at, at - 1, at - side, at - side, at - 1, at - side - 1});
  }
  size_t count = side * side, stride = 3 * sizeof(float);
  meshopt_optimizeVertexCache(triangles.data(), triangles.data(), triangles.size(), count);
  meshopt_optimizeOverdraw(triangles.data(), triangles.data(), triangles.size(), points.data(), count, stride, 1.05f);
  meshopt_optimizeVertexFetch(points.data(), triangles.data(), triangles.size(), points.data(), count, stride);

  std::vector<unsigned char> packed(meshopt_encodeVertexBufferBound(count, stride));
  packed.resize(meshopt_encodeVertexBuffer(packed.data(), packed.size(), points.data(), count, stride));
  for (int round = 0; round < 20; round++)
    if (meshopt_decodeVertexBuffer(points.data(), count, stride, packed.data(), packed.size())) return 1;
  print_checksum(packed.data(), packed.size());

  size_t kept = meshopt_simplify(triangles.data(), triangles.data(), triangles.size(), points.data(), count, stride, triangles.size() / 10, 0.01f);
  print_checksum(triangles.data(), kept * sizeof(unsigned));
}
