// The C interface of forestrs: load a model, read its schema, and predict. docs/c.md is the guide.
//
// These rules hold for every call:
// - One that can fail returns a status, and its last argument is `error`. Unless that is NULL, the
//   call sets `*error` to NULL on success, and else to an error that the caller must free.
// - Any other NULL pointer is refused, but for an array of no items and for the calls that free.
// - An array comes with its length or `capacity`, counted in items. A call that fails leaves its
//   output array as it was. No output may overlap another argument.
// - No call keeps a pointer that it was given.
// - A model never changes. Any threads may use it at once, until one frees it.

#ifndef FORESTRS_H
#define FORESTRS_H

// Generated from rust/c/src. To refresh it, run:
// FORESTRS_WRITE_HEADER=1 cargo test -p forestrs-c --test header

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

// No value. It suits any column.
#define FORESTRS_TAG_MISSING 0

// The value is `number`. NaN is missing.
#define FORESTRS_TAG_NUMBER 1

// The value is `integer`.
#define FORESTRS_TAG_INTEGER 2

// The value is `integer` cast to `uint64_t`. The library gives this tag only above `INT64_MAX`.
#define FORESTRS_TAG_UNSIGNED 3

// The value is false if `integer` is 0, and else true.
#define FORESTRS_TAG_BOOLEAN 4

// The value is `text`.
#define FORESTRS_TAG_TEXT 5

// `integer` holds microseconds since 1970, with no time zone. A date is its midnight.
#define FORESTRS_TAG_DATETIME 6

// `integer` holds microseconds since 1970 in UTC, for a moment that has a time zone.
#define FORESTRS_TAG_ZONED_DATETIME 7

// `integer` holds a length of time in microseconds.
#define FORESTRS_TAG_DURATION 8

// How a call ended. Only success is 0. A later release may add other failures.
typedef enum forestrs_status {
  // The call succeeded.
  FORESTRS_STATUS_OK = 0,
  // A fault of the calling code, such as a NULL pointer or a position out of range.
  FORESTRS_STATUS_INVALID_ARGUMENT = 1,
  // The output array has too little capacity. The message says how much it needs.
  FORESTRS_STATUS_BUFFER_TOO_SMALL = 2,
  // The rows do not suit the model, as with text in a column of numbers.
  FORESTRS_STATUS_INVALID_DATA = 3,
  // The bytes are no model, are damaged, or are of a newer format.
  FORESTRS_STATUS_INVALID_MODEL = 4,
  // A file could not be read.
  FORESTRS_STATUS_IO = 5,
  // An allocation was refused.
  FORESTRS_STATUS_OUT_OF_MEMORY = 6,
  // A bug in forestrs, such as a Rust panic.
  FORESTRS_STATUS_INTERNAL = 7,
} forestrs_status;

// What a column held in training, and so which values it takes.
typedef enum forestrs_kind {
  // Numbers. It takes the tags `NUMBER`, `INTEGER`, `UNSIGNED` and `BOOLEAN`.
  FORESTRS_KIND_NUMBER = 0,
  // False and true. It takes the same tags as numbers do.
  FORESTRS_KIND_BOOLEAN = 1,
  // Calendar days. It takes the tag `DATETIME`.
  FORESTRS_KIND_DATE = 2,
  // Moments with no time zone. It takes the tag `DATETIME`.
  FORESTRS_KIND_DATETIME = 3,
  // Moments with a time zone. It takes the tag `ZONED_DATETIME`.
  FORESTRS_KIND_ZONED_DATETIME = 4,
  // Lengths of time. It takes the tag `DURATION`.
  FORESTRS_KIND_DURATION = 5,
  // Levels. It takes their tag, or any tag of numbers if they are numbers or booleans.
  FORESTRS_KIND_CATEGORICAL = 6,
} forestrs_kind;

// Why a call failed. Read it with `forestrs_error_message`, and free it with
// `forestrs_error_free`, on any thread. It may outlive the model.
typedef struct forestrs_error forestrs_error;

// A fitted tree or forest. It never changes, so threads may share it. Free it with
// `forestrs_model_free`.
typedef struct forestrs_model forestrs_model;

// Borrowed UTF-8 text. It does NOT end with NUL, so print it with "%.*s".
typedef struct forestrs_text {
  // The first byte. The library never gives NULL, and accepts it if `length` is 0.
  const char *data;
  // The number of bytes.
  size_t length;
} forestrs_text;

// A raw value, a level or a class. `tag` says which one of the other fields counts, and the rest
// are ignored. A value of all zeros is missing.
typedef struct forestrs_value {
  // One of the `FORESTRS_TAG_` constants.
  uint32_t tag;
  // A floating-point number.
  double number;
  // A whole number, a boolean or a time.
  int64_t integer;
  // Text. The empty text is a level like any other, and is not missing.
  struct forestrs_text text;
} forestrs_value;

// What a model takes and gives.
typedef struct forestrs_schema {
  // The number of values or cells in a row.
  size_t n_columns;
  // The number of target columns. Most models have one.
  size_t n_outputs;
  // The number of slots in one row's prediction: a number for each output of a regressor, or a
  // probability for each class of each output.
  size_t width;
  // The target's name, which is empty if it had none. It lives until the model is freed.
  struct forestrs_text target_name;
  // Whether the model predicts classes, and not numbers.
  bool is_classifier;
  // Whether a row may have missing values and unseen levels.
  bool allows_missing;
  // Whether the columns had names in training. If not, they are called x0, x1 and so on.
  bool has_names;
} forestrs_schema;

// One input column.
typedef struct forestrs_column {
  // Its name, which lives until the model is freed.
  struct forestrs_text name;
  // The number of its levels, which is 0 unless it is categorical.
  size_t n_levels;
  // What it holds.
  enum forestrs_kind kind;
  // Whether its levels run from low to high.
  bool is_ordered;
  // Whether the model never reads it. It keeps its place in a row, where it may be missing.
  bool is_left_out;
} forestrs_column;

// One target column.
typedef struct forestrs_output {
  // Where its number or its probabilities start, within one row's prediction.
  size_t first_slot;
  // The number of its classes, which is 0 for a regressor.
  size_t n_classes;
} forestrs_output;

#ifdef __cplusplus
extern "C" {
#endif // __cplusplus

// The library's version, such as "0.1.0". The string ends with NUL, and is never freed.
const char *forestrs_version(void);

// What went wrong, as UTF-8 that ends with NUL. The string lives until the error is freed. A NULL
// error gives the empty string.
const char *forestrs_error_message(const struct forestrs_error *error);

// Frees an error and its message. NULL is ignored.
void forestrs_error_free(struct forestrs_error *error);

// Reads a model file, saved from Python or from Rust. Sets `*model` to the model, which the caller
// must free, or to NULL on failure.
//
// Fails with `FORESTRS_STATUS_IO` if the file cannot be read, and with
// `FORESTRS_STATUS_INVALID_MODEL` if it holds no usable model.
//
// # Safety
// `path` must end with NUL. On Windows it is UTF-8.
enum forestrs_status forestrs_model_load(const char *path,
                                         struct forestrs_model **model,
                                         struct forestrs_error **error);

// Like `forestrs_model_load`, but all of this user's processes that load the same model in this
// way share one copy of its trees. The copy is a file in the temporary folder, so `path` may be
// replaced at any time. Also fails with `FORESTRS_STATUS_IO` if the copy cannot be written.
//
// # Safety
// `path` must end with NUL. On Windows it is UTF-8.
enum forestrs_status forestrs_model_load_shared(const char *path,
                                                struct forestrs_model **model,
                                                struct forestrs_error **error);

// Like `forestrs_model_load`, but from the bytes of a model file. The caller may free them as soon
// as the call returns.
//
// # Safety
// `bytes` must point to `length` bytes.
enum forestrs_status forestrs_model_from_bytes(const void *bytes,
                                               size_t length,
                                               struct forestrs_model **model,
                                               struct forestrs_error **error);

// Frees a model, and with it all text that was read from its schema. No other call may be using
// the model. NULL is ignored.
void forestrs_model_free(struct forestrs_model *model);

// Predicts one row or a batch of raw values. `values` holds row after row, each in the order of
// the model's columns. An unseen level counts as missing.
//
// Writes `n_rows * width` numbers to `slots`, row after row: each class's probability, or one
// number for each output. They have the same bits as in Python, in any batch and on any threads.
//
// `threads` is the most threads to use. 1 keeps the work on the calling thread, and 0 means all
// the cores, capped by `OMP_NUM_THREADS`. A small batch never leaves the calling thread.
//
// Fails with `FORESTRS_STATUS_INVALID_DATA` if `n_columns` is not the model's, or if a value does
// not suit its column's kind, is infinite, or is missing where the model refuses that.
//
// # Safety
// `values` must point to `n_rows * n_columns` values, and `slots` to room for `capacity` numbers.
// Each text value must point to its `length` bytes.
enum forestrs_status forestrs_predict(const struct forestrs_model *model,
                                      const struct forestrs_value *values,
                                      size_t n_rows,
                                      size_t n_columns,
                                      size_t threads,
                                      double *slots,
                                      size_t capacity,
                                      struct forestrs_error **error);

// Like `forestrs_predict`, but from ready cells, which are not copied first. A cell is a number, a
// time's microseconds, a level's position, or NaN for a missing value. A categorical column's cell
// that is none of its positions fails with `FORESTRS_STATUS_INVALID_DATA`.
//
// # Safety
// `cells` must point to `n_rows * n_columns` cells, and `slots` to room for `capacity` numbers.
enum forestrs_status forestrs_predict_f64(const struct forestrs_model *model,
                                          const double *cells,
                                          size_t n_rows,
                                          size_t n_columns,
                                          size_t threads,
                                          double *slots,
                                          size_t capacity,
                                          struct forestrs_error **error);

// Like `forestrs_predict_f64`, but from float32 cells. Those are too coarse for most times.
//
// # Safety
// `cells` must point to `n_rows * n_columns` cells, and `slots` to room for `capacity` numbers.
enum forestrs_status forestrs_predict_f32(const struct forestrs_model *model,
                                          const float *cells,
                                          size_t n_rows,
                                          size_t n_columns,
                                          size_t threads,
                                          double *slots,
                                          size_t capacity,
                                          struct forestrs_error **error);

// Turns raw values, laid out as for `forestrs_predict`, into the `n_rows * n_columns` cells that
// `forestrs_predict_f64` takes. A missing value or an unseen level becomes NaN.
//
// Fails with `FORESTRS_STATUS_INVALID_DATA` if `n_columns` is not the model's, or if a value does
// not suit its column's kind. Infinite and missing values are refused only by a prediction.
//
// # Safety
// `values` must point to `n_rows * n_columns` values, and `cells` to room for `capacity` cells.
// Each text value must point to its `length` bytes.
enum forestrs_status forestrs_encode(const struct forestrs_model *model,
                                     const struct forestrs_value *values,
                                     size_t n_rows,
                                     size_t n_columns,
                                     double *cells,
                                     size_t capacity,
                                     struct forestrs_error **error);

// Chooses classes from predicted `slots`, as Python's `predict` does. The most probable class
// wins, and a tie goes to the one that was declared first, which need not be the first slot.
// If a threshold was stored in the model, that decides instead.
//
// Writes `n_rows * n_outputs` positions to `winners`, row after row. `forestrs_model_class` gives
// the class at a position.
//
// Fails with `FORESTRS_STATUS_INVALID_ARGUMENT` for a regressor, or if `width` is not the model's.
//
// # Safety
// `slots` must point to `n_rows * width` numbers, and `winners` to room for `capacity` positions.
enum forestrs_status forestrs_winners(const struct forestrs_model *model,
                                      const double *slots,
                                      size_t n_rows,
                                      size_t width,
                                      size_t *winners,
                                      size_t capacity,
                                      struct forestrs_error **error);

// Sets `*result` to the sizes of the model's rows and predictions, and the facts of its target.
enum forestrs_status forestrs_model_schema(const struct forestrs_model *model,
                                           struct forestrs_schema *result,
                                           struct forestrs_error **error);

// Sets `*result` to the column at position `column`, which must be below `n_columns`.
enum forestrs_status forestrs_model_column(const struct forestrs_model *model,
                                           size_t column,
                                           struct forestrs_column *result,
                                           struct forestrs_error **error);

// Sets `*result` to a column's level at `position`, which must be below its `n_levels`. That
// position is the level's cell. Its text lives until the model is freed.
//
// Fails with `FORESTRS_STATUS_INVALID_MODEL` for an integer beyond 64 bits.
enum forestrs_status forestrs_model_level(const struct forestrs_model *model,
                                          size_t column,
                                          size_t position,
                                          struct forestrs_value *result,
                                          struct forestrs_error **error);

// Sets `*result` to the output at position `output`, which must be below `n_outputs`.
enum forestrs_status forestrs_model_output(const struct forestrs_model *model,
                                           size_t output,
                                           struct forestrs_output *result,
                                           struct forestrs_error **error);

// Sets `*result` to an output's class at `position`, which must be below its `n_classes`. The
// class's probability is in slot `first_slot + position`. Its text lives until the model is freed.
//
// Fails with `FORESTRS_STATUS_INVALID_MODEL` for an integer beyond 64 bits.
enum forestrs_status forestrs_model_class(const struct forestrs_model *model,
                                          size_t output,
                                          size_t position,
                                          struct forestrs_value *result,
                                          struct forestrs_error **error);

#ifdef __cplusplus
}  // extern "C"
#endif  // __cplusplus

#endif  /* FORESTRS_H */
