#include "sqlite3.h"
#include "text.h"

static int print_row(void *unused, int count, char **cells, char **names) {
  for (int i = 0; i < count; i++) printf("%s%c", cells[i], i + 1 < count ? '|' : '\n');
  return 0;
}

int main(void) {
  sqlite3 *db;
  sqlite3_stmt *insert;
  sqlite3_open(":memory:", &db);
  sqlite3_exec(db, "create table words(id integer primary key, word text, score real); begin", 0, 0, 0);
  sqlite3_prepare_v2(db, "insert into words(word, score) values(?, ?)", -1, &insert, 0);
  for (char *word = strtok(make_text(1 << 20), " \n"); word; word = strtok(0, " \n")) {
    sqlite3_bind_text(insert, 1, word, -1, SQLITE_STATIC);
    sqlite3_bind_double(insert, 2, next_random() % 1000 / 8.0);
    sqlite3_step(insert);
    sqlite3_reset(insert);
  }
  return sqlite3_exec(db,
      "commit; create index by_word on words(word);"
      "select word, count(*), avg(score) from words group by word order by 2 desc, 1 limit 5;"
      "select count(*) from words a join words b on b.id = a.id * 7 % 100003 where a.word like '%b_c%' or a.score > b.score;"
      "update words set score = score * 2, word = upper(word) where id % 3 = 0;"
      "select sum(length(printf('%s:%.2f', word, score))), max(word) from words;",
      print_row, 0, 0);
}
