#include "pcre2.h"
#include "text.h"

int main(void) {
  static const char *const patterns[] = {"\\b(\\w)\\w*\\1\\b", "\\d+\\.\\d\\d", "(?m)^(?:[a-f]\\w+ ){2,}", "(?i)[k-p]{3}(?=.*q$)", "(ab|cd|ef)+?g"};
  size_t size = 3 << 20;
  PCRE2_SPTR text = (PCRE2_SPTR)make_text(size);
  for (int i = 0; i < 5; i++) {
    int error, matches = 0;
    PCRE2_SIZE at = 0;
    pcre2_code *code = pcre2_compile((PCRE2_SPTR)patterns[i], PCRE2_ZERO_TERMINATED, 0, &error, &at, 0);
    pcre2_match_data *match = pcre2_match_data_create_from_pattern(code, 0);
    for (at = 0; pcre2_match(code, text, size, at, 0, match, 0) > 0; matches++) at = pcre2_get_ovector_pointer(match)[1];
    printf("%d\n", matches);
  }
}
