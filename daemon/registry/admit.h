/* A submitted task's way in. Each step takes over a task that still carries its request, and sees
 * to it that the request is answered. */
#pragma once

#include "daemon/registry/task.h"

/* submit.c: may this executor take a task now, and is it a duplicate? Then one of the next two. */
void submit_proceed(struct task *task);
/* append.c: stores it. */
void append_task(struct task *task);
/* admit.c: finds room in memory, or applies overflow_to and the rejection policy. Returns false,
 * having done nothing, if the task is to wait for room. */
bool admit_task(struct task *task);

/* Lets it wait for room, and lets in those that have waited. */
void admit_block(struct task *task);
void admit_blocked(struct executor *executor);

/* The same as submit_proceed(), but returns false rather than let it wait for room. */
bool submit_try(struct task *task);
/* Frees the task and answers with an error. */
void submit_refuse(struct task *task, const char *code, const char *format, ...) PRINTF_LIKE(3);
/* Answers for the existing task that has the UNIQUE key, and frees the new one. */
void submit_answer_duplicate(struct task *task, uint64_t existing_id, bool same_payload);
/* Gives it its place in the order, and an id unless it has one. Refuses it if there is none. */
bool submit_take_id(struct task *task);
