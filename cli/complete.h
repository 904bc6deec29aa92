/* Shell completion, from the tables of commands and options and from the running daemon. */
#pragma once

/* The word that the scripts in completion/ put before what has been typed. */
#define COMPLETE_WORD "__complete"

/* Prints a line "WORD<tab>HELP" for each candidate for the last word of argv, which may be empty.
 * Returns 0, or 3 if that word is a file's name, which the shell completes better. */
int complete(int argc, char **argv);
