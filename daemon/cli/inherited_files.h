/* Closes profd's copies of the descriptors that its command has inherited, so that a pipe or a lock
 * that the command closes is closed. Standard error stays, and whatever @output names. */
#pragma once

/* Those above standard error. Call it before a thread starts. */
void inherited_files_close(const char *output);

/* Standard input and output become /dev/null. */
void inherited_files_close_standard(const char *output);
