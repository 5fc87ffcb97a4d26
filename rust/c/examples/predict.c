// Loads any model file, and predicts each line of a tab-separated table on standard input.
//
//     printf 'plan\tage\tjoined\npro\t\t2024-03-01\n' | ./predict churn.forest
//
// The first line names the columns, in any order. An empty field is missing. A time is written as
// 2024-03-01 or 2024-03-01T09:30:00, in UTC if it has a zone, and a duration as its seconds.
//
// Each line of the answer has a classifier's class and probabilities, or a regressor's numbers,
// with all the digits that it takes to give the same bits. docs/c.md says how to build this.

#define _GNU_SOURCE // for getline, strptime, strsep and timegm

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "forestrs.h"

// A model, and the arrays for one row. Threads may share the model, but each needs its own arrays.
typedef struct {
    forestrs_model *model;
    forestrs_schema schema;
    forestrs_value *row;   // n_columns
    double *slots;         // width
    size_t *winners;       // n_outputs
    forestrs_error *error; // why the last call failed
} predictor;

static bool open_predictor(predictor *p, const char *path) {
    if (forestrs_model_load(path, &p->model, &p->error)) return false;
    if (forestrs_model_schema(p->model, &p->schema, &p->error)) return false;
    p->row = calloc(p->schema.n_columns, sizeof *p->row); // Zeros are missing values.
    p->slots = calloc(p->schema.width, sizeof *p->slots);
    p->winners = calloc(p->schema.n_outputs, sizeof *p->winners);
    if (p->row && p->slots && p->winners) return true;
    perror("calloc");
    return false;
}

static void close_predictor(predictor *p) {
    free(p->row);
    free(p->slots);
    free(p->winners);
    forestrs_error_free(p->error);
    forestrs_model_free(p->model);
}

static void print_class(forestrs_value class) {
    switch (class.tag) {
    case FORESTRS_TAG_TEXT: printf("%.*s\t", (int)class.text.length, class.text.data); break;
    case FORESTRS_TAG_NUMBER: printf("%.17g\t", class.number); break;
    case FORESTRS_TAG_UNSIGNED: printf("%" PRIu64 "\t", (uint64_t)class.integer); break;
    default: printf("%" PRId64 "\t", class.integer);
    }
}

// Predicts p->row on this thread, and prints the answer.
static bool answer(predictor *p) {
    size_t n_columns = p->schema.n_columns, width = p->schema.width,
           n_outputs = p->schema.n_outputs;
    if (forestrs_predict(p->model, p->row, 1, n_columns, 1, p->slots, width, &p->error))
        return false;
    if (p->schema.is_classifier) {
        if (forestrs_winners(p->model, p->slots, 1, width, p->winners, n_outputs, &p->error))
            return false;
        for (size_t output = 0; output < n_outputs; output++) {
            forestrs_value class;
            if (forestrs_model_class(p->model, output, p->winners[output], &class, &p->error))
                return false;
            print_class(class);
        }
    }
    for (size_t slot = 0; slot < width; slot++)
        printf("%.17g%c", p->slots[slot], slot + 1 < width ? '\t' : '\n');
    return true;
}

// The rest reads the table. A service would fill p->row from its request.

// Where a field of the table goes in the row, and how it is read.
typedef struct {
    forestrs_value *value; // NULL if the model does not read the field
    uint32_t tag;
} field;

// Finds the tag that a column takes. A categorical one takes that of its levels.
static bool find_tag(predictor *p, size_t at, forestrs_kind kind, uint32_t *tag) {
    forestrs_value level;
    switch (kind) {
    case FORESTRS_KIND_DATE:
    case FORESTRS_KIND_DATETIME: *tag = FORESTRS_TAG_DATETIME; break;
    case FORESTRS_KIND_ZONED_DATETIME: *tag = FORESTRS_TAG_ZONED_DATETIME; break;
    case FORESTRS_KIND_DURATION: *tag = FORESTRS_TAG_DURATION; break;
    case FORESTRS_KIND_CATEGORICAL:
        if (forestrs_model_level(p->model, at, 0, &level, &p->error)) return false;
        *tag = level.tag;
        break;
    default: *tag = FORESTRS_TAG_NUMBER;
    }
    return true;
}

// Matches each of the model's columns to the field of that name.
static bool read_header(predictor *p, const char *header, field *fields) {
    for (size_t at = 0; at < p->schema.n_columns; at++) {
        forestrs_column column;
        if (forestrs_model_column(p->model, at, &column, &p->error)) return false;
        if (column.is_left_out) continue;
        field *match = fields;
        for (const char *name = header;; match++) {
            size_t length = strcspn(name, "\t");
            if (length == column.name.length && !memcmp(name, column.name.data, length)) break;
            if (!name[length]) {
                fprintf(stderr, "No column is named %.*s.\n", (int)column.name.length,
                        column.name.data);
                return false;
            }
            name += length + 1;
        }
        match->value = &p->row[at];
        if (!find_tag(p, at, column.kind, &match->tag)) return false;
    }
    return true;
}

// Reads text as a value of this tag. The value borrows the text.
static bool parse(char *text, uint32_t tag, forestrs_value *value) {
    *value = (forestrs_value){.tag = *text ? tag : FORESTRS_TAG_MISSING};
    struct tm time = {0};
    char *end = NULL;
    switch (value->tag) {
    case FORESTRS_TAG_MISSING: return true;
    case FORESTRS_TAG_TEXT: value->text = (forestrs_text){text, strlen(text)}; return true;
    case FORESTRS_TAG_DATETIME:
    case FORESTRS_TAG_ZONED_DATETIME:
        end = strptime(text, strchr(text, 'T') ? "%Y-%m-%dT%H:%M:%S" : "%Y-%m-%d", &time);
        value->integer = (int64_t)timegm(&time) * 1000000;
        break;
    case FORESTRS_TAG_DURATION:
        if (__builtin_mul_overflow(strtoll(text, &end, 10), 1000000, &value->integer)) end = NULL;
        break;
    case FORESTRS_TAG_INTEGER:
    case FORESTRS_TAG_UNSIGNED: // Whole levels may be too long for a double.
        value->tag = *text == '-' ? FORESTRS_TAG_INTEGER : FORESTRS_TAG_UNSIGNED;
        value->integer = (int64_t)strtoull(text, &end, 10);
        if (!*end) break;
        // fall through
    default: // Booleans are 0 and 1.
        *value = (forestrs_value){.tag = FORESTRS_TAG_NUMBER, .number = strtod(text, &end)};
    }
    if (end && !*end) return true;
    fprintf(stderr, "Cannot read '%s'.\n", text);
    return false;
}

static bool read_row(char *line, const field *fields, size_t n_fields) {
    size_t at = 0;
    for (; line && at < n_fields; at++) {
        char *text = strsep(&line, "\t");
        if (fields[at].value && !parse(text, fields[at].tag, fields[at].value)) return false;
    }
    if (!line && at == n_fields) return true;
    fprintf(stderr, "Each line needs %zu fields.\n", n_fields);
    return false;
}

static bool answer_table(predictor *p) {
    char *line = NULL;
    field *fields = NULL;
    size_t room = 0, n_fields = 1;
    bool ok = true;
    while (ok && getline(&line, &room, stdin) >= 0) {
        line[strcspn(line, "\r\n")] = '\0';
        if (fields) {
            ok = read_row(line, fields, n_fields) && answer(p);
        } else {
            for (const char *c = line; *c; c++) n_fields += *c == '\t';
            fields = calloc(n_fields, sizeof *fields);
            ok = fields && read_header(p, line, fields);
        }
    }
    free(fields);
    free(line);
    return ok;
}

int main(int argc, char **argv) {
    if (argc != 2) {
        fprintf(stderr, "usage: predict MODEL < TABLE\n");
        return 2;
    }
    predictor p = {0};
    bool ok = open_predictor(&p, argv[1]) && answer_table(&p);
    if (p.error) fprintf(stderr, "%s\n", forestrs_error_message(p.error));
    close_predictor(&p);
    return ok ? 0 : 2;
}
