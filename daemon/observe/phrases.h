/* Rounded numbers for sentences. The text lasts as long as the enclosing block. */
#pragma once

#define PHRASE_SIZE 32

const char *phrase_duration(char text[PHRASE_SIZE], double seconds);
const char *phrase_number(char text[PHRASE_SIZE], double number);
const char *phrase_threads(char text[PHRASE_SIZE], unsigned count);

/* 250ms, 1.5s, 12m: a config takes these too. */
#define DURATION(seconds) phrase_duration((char[PHRASE_SIZE]){0}, seconds)
#define THREADS(count) phrase_threads((char[PHRASE_SIZE]){0}, count)
#define NUMBER(number) phrase_number((char[PHRASE_SIZE]){0}, number)
