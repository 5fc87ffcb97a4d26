// Makes every call of the C interface, rightly and wrongly. test_c.py writes the files that it
// reads from the working folder, and runs one part of it at a time.

#include <math.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "forestrs.h"

static _Thread_local forestrs_error *error;

static void check(bool holds, int line) {
    if (holds) return;
    fprintf(stderr, "Line %d failed. %s\n", line, forestrs_error_message(error));
    exit(3);
}

static void refused(forestrs_status found, forestrs_status status, const char *words, int line) {
    check(found == status && strstr(forestrs_error_message(error), words), line);
    forestrs_error_free(error);
    error = NULL;
}

#define CHECK(holds) check(holds, __LINE__)
#define OK(call, ...) CHECK(forestrs_##call(__VA_ARGS__, &error) == FORESTRS_STATUS_OK && !error)
#define FAILS(status, words, call, ...) \
    refused(forestrs_##call(__VA_ARGS__, &error), FORESTRS_STATUS_##status, words, __LINE__)
#define WHOLE(name, value) ((forestrs_value){.tag = FORESTRS_TAG_##name, .integer = value})
#define NUMBER(value) ((forestrs_value){.tag = FORESTRS_TAG_NUMBER, .number = value})
#define TEXT(...) ((forestrs_value){.tag = FORESTRS_TAG_TEXT, .text = {__VA_ARGS__}})

static void *read_file(const char *path, size_t *length) {
    FILE *file = fopen(path, "rb");
    CHECK(file && !fseek(file, 0, SEEK_END));
    void *bytes = malloc(*length = (size_t)ftell(file));
    rewind(file);
    CHECK(fread(bytes, 1, *length, file) == *length && !fclose(file));
    return bytes;
}

static void check_file(const char *path, const void *found, size_t length, int line) {
    size_t expected_length;
    void *expected = read_file(path, &expected_length);
    check(length == expected_length && !memcmp(found, expected, length), line);
    free(expected);
}

static forestrs_model *model;
static forestrs_schema schema;

static void print_value(forestrs_value value) {
    printf(" %u:", value.tag);
    if (value.tag == FORESTRS_TAG_TEXT) printf("%.*s", (int)value.text.length, value.text.data);
    else if (value.tag == FORESTRS_TAG_NUMBER) printf("%g", value.number);
    else printf("%lld", (long long)value.integer);
}

// Prints the schema, and checks that each level encodes as its own position.
static void describe(void) {
    printf("%s '%.*s' width=%zu classifier=%d missing=%d names=%d\n", forestrs_version(),
           (int)schema.target_name.length, schema.target_name.data, schema.width,
           schema.is_classifier, schema.allows_missing, schema.has_names);
    forestrs_value row[schema.n_columns], class;
    double cells[schema.n_columns];
    memset(row, 0, sizeof row);
    for (size_t at = 0; at < schema.n_columns; at++) {
        forestrs_column column;
        OK(model_column, model, at, &column);
        printf("%.*s kind=%d%s%s", (int)column.name.length, column.name.data, column.kind,
               column.is_ordered ? " ordered" : "", column.is_left_out ? " left_out" : "");
        for (size_t level = 0; level < column.n_levels; level++) {
            OK(model_level, model, at, level, &row[at]);
            OK(encode, model, row, 1, schema.n_columns, cells, schema.n_columns);
            CHECK(cells[at] == level);
            print_value(row[at]);
        }
        puts("");
    }
    for (size_t at = 0; at < schema.n_outputs; at++) {
        forestrs_output output;
        OK(model_output, model, at, &output);
        printf("first_slot=%zu", output.first_slot);
        for (size_t position = 0; position < output.n_classes; position++) {
            OK(model_class, model, at, position, &class);
            print_value(class);
        }
        puts("");
    }
}

// Predicts Python's cells as a batch in each form, and compares the bytes with Python's.
static void *predict_batch(void *thread_count) {
    size_t threads = *(size_t *)thread_count, length, n_columns = schema.n_columns;
    double *cells = read_file("cells", &length);
    size_t n_cells = length / sizeof *cells, n_rows = n_cells / n_columns;
    size_t n_slots = n_rows * schema.width, n_winners = n_rows * schema.n_outputs;
    float *singles = malloc(n_cells * sizeof *singles);
    forestrs_value *values = calloc(n_cells, sizeof *values);
    for (size_t at = 0; at < n_cells; at++) {
        forestrs_column column;
        OK(model_column, model, at % n_columns, &column);
        singles[at] = (float)cells[at];
        if (isnan(cells[at])) continue;
        if (column.n_levels) OK(model_level, model, at % n_columns, (size_t)cells[at], &values[at]);
        else if (column.kind == FORESTRS_KIND_DATETIME)
            values[at] = WHOLE(DATETIME, (int64_t)cells[at]);
        else values[at] = NUMBER(cells[at]);
    }
    // Each has an array of its own, so that none can pass on the answers of another.
    double *slots[3];
    for (int form = 0; form < 3; form++) slots[form] = malloc(n_slots * sizeof(double));
    size_t *winners = malloc(n_winners * sizeof *winners);
    OK(predict, model, values, n_rows, n_columns, threads, slots[0], n_slots);
    OK(predict_f64, model, cells, n_rows, n_columns, threads, slots[1], n_slots);
    OK(predict_f32, model, singles, n_rows, n_columns, threads, slots[2], n_slots);
    OK(winners, model, slots[0], n_rows, schema.width, winners, n_winners);
    check_file("slots", slots[0], n_slots * sizeof(double), __LINE__);
    check_file("slots", slots[1], n_slots * sizeof(double), __LINE__);
    check_file("slots32", slots[2], n_slots * sizeof(double), __LINE__);
    check_file("winners", winners, n_winners * sizeof *winners, __LINE__);
    void *arrays[] = {cells, singles, values, slots[0], slots[1], slots[2], winners};
    for (size_t at = 0; at < sizeof arrays / sizeof *arrays; at++) free(arrays[at]);
    return NULL;
}

// Three threads share the model from its first prediction on.
static void predict_batches(void) {
    size_t thread_counts[] = {0, 1, 3};
    pthread_t callers[3];
    for (int at = 0; at < 3; at++)
        CHECK(!pthread_create(&callers[at], NULL, predict_batch, &thread_counts[at]));
    for (int at = 0; at < 3; at++) CHECK(!pthread_join(callers[at], NULL));
}

static void load_wrongly(void) {
    size_t length;
    char *bytes = read_file("model.forest", &length);
    forestrs_model *other = model;
    FAILS(IO, "absent.forest: ", model_load, "absent.forest", &other);
    CHECK(!other);
    FAILS(IO, "absent.forest: ", model_load_shared, "absent.forest", &other);
    FAILS(INVALID_ARGUMENT, "`path` is NULL", model_load, NULL, &other);
    FAILS(INVALID_ARGUMENT, "`model` is NULL", model_load, "model.forest", NULL);
    FAILS(INVALID_ARGUMENT, "`bytes` is NULL", model_from_bytes, NULL, length, &other);
    FAILS(INVALID_ARGUMENT, "`model` is NULL", model_from_bytes, bytes, length, NULL);
    FAILS(INVALID_MODEL, "Cannot read", model_from_bytes, NULL, 0, &other);
    FAILS(INVALID_MODEL, "Cannot read", model_from_bytes, bytes, length / 2, &other);
    bytes[length / 2] ^= 1;
    FAILS(INVALID_MODEL, "Cannot read", model_from_bytes, bytes, length, &other);
    CHECK(forestrs_model_from_bytes(bytes, length, &other, NULL) == FORESTRS_STATUS_INVALID_MODEL);
    free(bytes);
    forestrs_model_free(NULL);
    forestrs_error_free(NULL);
    CHECK(!strcmp(forestrs_error_message(NULL), ""));
}

// The model has the columns plan and age, two classes, and refuses missing values.
static void misuse(void) {
    load_wrongly();

    forestrs_column column;
    forestrs_output output;
    forestrs_value value;
    FAILS(INVALID_ARGUMENT, "`model` is NULL", model_schema, NULL, &schema);
    FAILS(INVALID_ARGUMENT, "`result` is NULL", model_schema, model, NULL);
    FAILS(INVALID_ARGUMENT, "`result` is NULL", model_column, model, 0, NULL);
    FAILS(INVALID_ARGUMENT, "`result` is NULL", model_level, model, 0, 0, NULL);
    FAILS(INVALID_ARGUMENT, "`result` is NULL", model_output, model, 0, NULL);
    FAILS(INVALID_ARGUMENT, "`result` is NULL", model_class, model, 0, 0, NULL);
    FAILS(INVALID_ARGUMENT, "`column` is 2", model_column, model, 2, &column);
    FAILS(INVALID_ARGUMENT, "`position` is 2", model_level, model, 0, 2, &value);
    FAILS(INVALID_ARGUMENT, "`position` is 0", model_level, model, 1, 0, &value);
    FAILS(INVALID_ARGUMENT, "`output` is 1", model_output, model, 1, &output);
    FAILS(INVALID_ARGUMENT, "`output` is 1", model_class, model, 1, 0, &value);
    FAILS(INVALID_ARGUMENT, "`position` is 2", model_class, model, 0, 2, &value);

    forestrs_value rows[] = {TEXT("pro!", 3), WHOLE(INTEGER, 41), TEXT("free", 4), NUMBER(20)};
    double cells[] = {1, 41, 2, 20}, slots[] = {-1, -1, -1, -1};
    float singles[] = {1, 41};
    size_t winners[2];
    FAILS(INVALID_ARGUMENT, "`model` is NULL", predict, NULL, rows, 2, 2, 1, slots, 4);
    FAILS(INVALID_ARGUMENT, "`values` is NULL", predict, model, NULL, 2, 2, 1, slots, 4);
    FAILS(INVALID_ARGUMENT, "`slots` is NULL", predict, model, rows, 2, 2, 1, NULL, 4);
    FAILS(INVALID_ARGUMENT, "longer", predict, model, rows, SIZE_MAX / 2 + 2, 2, 1, slots, 4);
    FAILS(INVALID_ARGUMENT, "aligned", predict_f64, model, (void *)((char *)cells + 1), 1, 2, 1,
          slots, 4);
    FAILS(BUFFER_TOO_SMALL, "room for 4", predict, model, rows, 2, 2, 1, slots, 3);
    FAILS(BUFFER_TOO_SMALL, "room for 2", predict_f64, model, cells, 1, 2, 1, slots, 1);
    FAILS(BUFFER_TOO_SMALL, "room for 2", predict_f32, model, singles, 1, 2, 1, slots, 1);
    FAILS(BUFFER_TOO_SMALL, "room for 4", encode, model, rows, 2, 2, slots, 3);
    FAILS(BUFFER_TOO_SMALL, "room for 2", winners, model, slots, 2, 2, winners, 1);
    FAILS(INVALID_ARGUMENT, "`width` is 4", winners, model, slots, 1, 4, winners, 2);
    FAILS(INVALID_DATA, "has 4 columns", predict, model, rows, 1, 4, 1, slots, 4);
    FAILS(INVALID_DATA, "'plan' has, at row 1, a cell", predict_f64, model, cells, 2, 2, 1, slots,
          4);
    forestrs_error *stale = (void *)cells;
    CHECK(!forestrs_predict(model, NULL, 0, 2, 1, NULL, 0, &stale) && !stale);

    rows[3] = NUMBER(INFINITY);
    FAILS(INVALID_DATA, "'age' has, at row 1, an infinite", predict, model, rows, 2, 2, 1, slots,
          4);
    rows[3] = WHOLE(MISSING, 0);
    FAILS(INVALID_DATA, "fit with missing='learn'", predict, model, rows, 2, 2, 1, slots, 4);
    rows[3] = TEXT("20", 2);
    FAILS(INVALID_DATA, "Row 1: Column 'age' held numbers", encode, model, rows, 2, 2, slots, 4);
    rows[3].tag = 99;
    FAILS(INVALID_ARGUMENT, "'age' has the tag 99", predict, model, rows, 2, 2, 1, slots, 4);
    rows[3] = WHOLE(BOOLEAN, 7);
    rows[2] = TEXT("d\xe9"
                   "fi",
                   4);
    FAILS(INVALID_DATA, "not UTF-8", predict, model, rows, 2, 2, 1, slots, 4);
    rows[2] = TEXT(NULL, 4);
    FAILS(INVALID_ARGUMENT, "Row 1: Column 'plan': `text.data`", predict, model, rows, 2, 2, 1,
          slots, 4);
    for (int at = 0; at < 4; at++) CHECK(slots[at] == -1);

    rows[2] = TEXT(NULL, 0);
    OK(encode, model, rows, 2, 2, cells, 4);
    CHECK(cells[0] == 1 && cells[1] == 41 && isnan(cells[2]) && cells[3] == 1);
    OK(predict, model, rows, 1, 2, 1, slots, 4);
    CHECK(slots[0] == 0 && slots[1] == 1 && slots[2] == -1);

    // This one has a level that C cannot hold, and a NUL in its column's name.
    forestrs_model *regressor;
    OK(model_load, "regressor.forest", &regressor);
    FAILS(INVALID_ARGUMENT, "has no classes", winners, regressor, slots, 1, 1, winners, 2);
    FAILS(INVALID_MODEL, "beyond 64 bits", model_level, regressor, 0, 1, &value);
    forestrs_status status = forestrs_predict(regressor, rows, 1, 1, 1, slots, 1, &error);
    forestrs_model_free(regressor);
    refused(status, FORESTRS_STATUS_INVALID_DATA, "'a\\0b' held numbers", __LINE__);
}

int main(int argc, char **argv) {
    CHECK(argc == 2);
    size_t length;
    void *bytes = read_file("model.forest", &length);
    // The example uses the third way to load.
    if (!strcmp(argv[1], "batches")) OK(model_load_shared, "model.forest", &model);
    else OK(model_from_bytes, bytes, length, &model);
    free(bytes);
    OK(model_schema, model, &schema);
    if (!strcmp(argv[1], "describe")) describe();
    else if (!strcmp(argv[1], "batches")) predict_batches();
    else if (!strcmp(argv[1], "misuse")) misuse();
    else CHECK(false);
    forestrs_model_free(model);
    return 0;
}
