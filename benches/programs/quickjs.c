#include "quickjs.h"
#include "text.h"

static const char script[] =
    "function queens(n, row = 0, columns = 0, left = 0, right = 0) {"
    "  if (row == n) return 1;"
    "  let found = 0;"
    "  for (let free = ~(columns | left | right) & ((1 << n) - 1), bit; bit = free & -free; free ^= bit)"
    "    found += queens(n, row + 1, columns | bit, (left | bit) << 1, (right | bit) >> 1);"
    "  return found;"
    "}"
    "class Point { constructor(x, y) { this.x = x; this.y = y } plus(p) { return new Point(this.x + p.x, this.y * 0.5 + p.y) } }"
    "let point = new Point(0, 0);"
    "for (let i = 0; i < 200000; i++) point = point.plus(new Point(i, Math.sqrt(i)));"
    "const counts = new Map();"
    "for (const word of text.match(/[a-z]+/g)) counts.set(word, (counts.get(word) ?? 0) + 1);"
    "const sorted = [...counts].sort((a, b) => b[1] - a[1] || (a[0] < b[0] ? -1 : 1));"
    "JSON.stringify([queens(11), point, JSON.parse(JSON.stringify(sorted)).slice(0, 3), String(7n ** 90n)])";

int main(void) {
  JSContext *context = JS_NewContext(JS_NewRuntime());
  JS_SetPropertyStr(context, JS_GetGlobalObject(context), "text", JS_NewString(context, make_text(1 << 20)));
  JSValue result = JS_Eval(context, script, sizeof script - 1, "script", JS_EVAL_TYPE_GLOBAL);
  return JS_IsException(result) || puts(JS_ToCString(context, result)) < 0;
}
