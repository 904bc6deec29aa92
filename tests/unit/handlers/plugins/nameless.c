/* A shared object that is no plugin. */
const int something_else = 1;
