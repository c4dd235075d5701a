/* The commands of profd. Each gets its own name as argv[0], answers --help, and returns the exit
 * status. Each has a row in main.c. */
#pragma once

#define AWAIT_COMMAND "await-command"

int command_record(int argc, char **argv);
int command_await_command(int argc, char **argv);
int command_attach(int argc, char **argv);
int command_top(int argc, char **argv);
int command_dump(int argc, char **argv);
int command_report(int argc, char **argv);
int command_annotate(int argc, char **argv);
int command_export(int argc, char **argv);
int command_diff(int argc, char **argv);
int command_events(int argc, char **argv);
int command_doctor(int argc, char **argv);
int command_daemon(int argc, char **argv);
int command_status(int argc, char **argv);
int command_query(int argc, char **argv);
int command_worker(int argc, char **argv);
int command_crashes(int argc, char **argv);
int command_crash_reporter(int argc, char **argv);
