#include "daemon/store/postgres/values.h"

#include <endian.h>

/* PostgreSQL's built-in types have fixed OIDs. */
enum {
    TYPE_BYTEA = 17,
    TYPE_BIGINT = 20,
    TYPE_TEXT = 25,
};

static void write_32(struct buffer *out, uint32_t number)
{
    number = htobe32(number);
    push(out, &number, sizeof number);
}

/* A part of an array or a row. */
static void write_part(struct buffer *out, const void *data, size_t size)
{
    write_32(out, data ? (uint32_t)size : UINT32_MAX);
    if (data && size)
        push(out, data, size);
}

static void write_number_part(struct buffer *out, uint64_t number)
{
    number = htobe64(number);
    write_part(out, &number, sizeof number);
}

static struct buffer *add(struct parameters *parameters, Oid type)
{
    parameters->types[parameters->count] = type;
    return &parameters->values[parameters->count++];
}

static void put(struct parameters *parameters, Oid type, const void *data, size_t size)
{
    parameters->is_null[parameters->count] = !data;
    struct buffer *out = add(parameters, type);
    if (data && size)
        push(out, data, size);
}

void put_number(struct parameters *parameters, int64_t number)
{
    uint64_t bytes = htobe64((uint64_t)number);
    put(parameters, TYPE_BIGINT, &bytes, sizeof bytes);
}

void put_limit(struct parameters *parameters, uint64_t limit)
{
    put_number(parameters, (int64_t)MIN(limit, (uint64_t)INT64_MAX / 2));
}

void put_text(struct parameters *parameters, const char *text)
{
    put(parameters, TYPE_TEXT, text, text ? strlen(text) : 0);
}

void put_bytes(struct parameters *parameters, const void *data, size_t size)
{
    put(parameters, TYPE_BYTEA, data, size);
}

void put_blob(struct parameters *parameters, const struct blob *blob)
{
    put_bytes(parameters, blob ? blob->data : NULL, blob_slice(blob).size);
}

static struct buffer *add_array(struct parameters *parameters, Oid element, size_t count)
{
    struct buffer *out = add(parameters, 0);
    write_32(out, 1); /* dimensions */
    write_32(out, 0); /* no NULLs */
    write_32(out, element);
    write_32(out, (uint32_t)count);
    write_32(out, 1); /* the first index */
    return out;
}

void put_numbers(struct parameters *parameters, const uint64_t *numbers, size_t count)
{
    struct buffer *out = add_array(parameters, TYPE_BIGINT, count);
    for (size_t i = 0; i < count; i++)
        write_number_part(out, numbers[i]);
}

void put_texts(struct parameters *parameters, const char *const *texts, size_t count)
{
    struct buffer *out = add_array(parameters, TYPE_TEXT, count);
    for (size_t i = 0; i < count; i++)
        write_part(out, texts[i], strlen(texts[i]));
}

static void write_number_columns(struct buffer *out, const uint64_t *numbers, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        write_32(out, TYPE_BIGINT);
        write_number_part(out, numbers[i]);
    }
}

static void write_blob_column(struct buffer *out, const struct blob *blob)
{
    write_32(out, TYPE_BYTEA);
    write_part(out, blob ? blob->data : NULL, blob_slice(blob).size);
}

static void write_outcome(struct buffer *out, const struct store_row *row)
{
    const struct task_record *task = &row->record;
    const uint64_t numbers[] = {task->id,         task->state,       task->claim, task->attempts,
                                task->started_ms, task->finished_ms, task->due_ms};
    write_32(out, COUNT_OF(numbers) + 1);
    write_number_columns(out, numbers, COUNT_OF(numbers));
    write_blob_column(out, task->output);
}

static void write_task(struct buffer *out, const struct store_row *row)
{
    const struct task_record *task = &row->record;
    const uint64_t arrival = 0; /* the database's to give */
    const uint64_t numbers[] = {
        task->id,           stored_state(task), arrival,
        task->claim,        task->owner,        task->submitted_ms,
        task->payload_size, task->attempts,     task->started_ms,
        task->finished_ms,  task->priority,     task->due_ms,
        task->deadline_ms,  task->cancelling,
    };
    const struct blob *const blobs[] = {task->key, task->unique, task->payload, task->output};
    write_32(out, COUNT_OF(numbers) + 1 + COUNT_OF(blobs));
    write_number_columns(out, numbers, COUNT_OF(numbers));
    write_32(out, TYPE_TEXT);
    write_part(out, row->queue->name, strlen(row->queue->name));
    for (size_t i = 0; i < COUNT_OF(blobs); i++)
        write_blob_column(out, blobs[i]);
}

void put_task(struct parameters *parameters, const struct store_row *row)
{
    write_task(add(parameters, 0), row);
}

void put_outcome(struct parameters *parameters, const struct store_row *row)
{
    write_outcome(add(parameters, 0), row);
}

static void put_rows(struct parameters *parameters, Oid type, const struct store_row *rows,
                     size_t count,
                     void (*write_row)(struct buffer *out, const struct store_row *row))
{
    struct buffer *out = add_array(parameters, type, count);
    for (size_t i = 0; i < count; i++) {
        size_t start = out->size;
        write_32(out, 0);
        write_row(out, &rows[i]);
        uint32_t size = htobe32((uint32_t)(out->size - start - sizeof size));
        memcpy(out->data + start, &size, sizeof size);
    }
}

void put_tasks(struct parameters *parameters, Oid type, const struct store_row *rows, size_t count)
{
    put_rows(parameters, type, rows, count, write_task);
}

void put_outcomes(struct parameters *parameters, Oid type, const struct store_row *rows,
                  size_t count)
{
    put_rows(parameters, type, rows, count, write_outcome);
}

static struct slice next_field(struct fields *fields)
{
    int column = fields->column++;
    if (PQgetisnull(fields->result, fields->row, column))
        return (struct slice){0};
    return (struct slice){PQgetvalue(fields->result, fields->row, column),
                          (size_t)PQgetlength(fields->result, fields->row, column)};
}

static int64_t number_of(struct slice field)
{
    uint64_t bytes = 0;
    if (field.size == sizeof bytes)
        memcpy(&bytes, field.data, sizeof bytes);
    return (int64_t)be64toh(bytes);
}

static struct blob *blob_of(struct slice field)
{
    return field.data ? blob_new(field.data, field.size) : NULL;
}

int64_t next_number(struct fields *fields)
{
    return number_of(next_field(fields));
}

const char *next_text(struct fields *fields)
{
    return next_field(fields).data;
}

struct blob *next_blob(struct fields *fields)
{
    return blob_of(next_field(fields));
}

/* NULL data if there are not that many bytes. */
static struct slice read_bytes(struct slice *rest, size_t size)
{
    if (!rest->data || size > rest->size)
        return (struct slice){0};
    struct slice bytes = {rest->data, size};
    *rest = (struct slice){rest->data + size, rest->size - size};
    return bytes;
}

static uint32_t read_32(struct slice *rest)
{
    uint32_t number = UINT32_MAX;
    struct slice bytes = read_bytes(rest, sizeof number);
    if (bytes.data)
        memcpy(&number, bytes.data, sizeof number);
    return be32toh(number);
}

/* The size that stands for NULL is larger than any row. */
static struct slice next_part(struct slice *row)
{
    read_32(row); /* its type */
    return read_bytes(row, read_32(row));
}

char *next_task(struct fields *fields, struct task_record *task)
{
    struct slice row = next_field(fields);
    read_32(&row); /* how many parts */
    task->id = number_of(next_part(&row));
    int64_t state = number_of(next_part(&row));
    task->behind_key = state == BEHIND_KEY;
    task->state = task->behind_key ? TASK_QUEUED : (enum task_state)state;
    if (state < 0 || state > BEHIND_KEY)
        task->state = TASK_FAILED;
    next_part(&row); /* arrival */
    task->claim = number_of(next_part(&row));
    task->owner = number_of(next_part(&row));
    task->submitted_ms = number_of(next_part(&row));
    task->payload_size = number_of(next_part(&row));
    task->attempts = number_of(next_part(&row));
    task->started_ms = number_of(next_part(&row));
    task->finished_ms = number_of(next_part(&row));
    task->priority = (int32_t)number_of(next_part(&row));
    task->due_ms = number_of(next_part(&row));
    task->deadline_ms = number_of(next_part(&row));
    task->cancelling = number_of(next_part(&row));
    struct slice queue = next_part(&row);
    task->key = blob_of(next_part(&row));
    task->unique = blob_of(next_part(&row));
    task->payload = blob_of(next_part(&row));
    task->output = blob_of(next_part(&row));
    return must(strndup(queue.data ?: "", queue.size));
}
