/* Each returns the exit status, or a negative errno with failure() set. argv[0] is its name. */
#pragma once

#define COMMAND __attribute__((weak)) int

COMMAND command_run(int argc, char **argv);
COMMAND command_attach(int argc, char **argv);
COMMAND command_baseline(int argc, char **argv);
COMMAND command_check(int argc, char **argv);
COMMAND command_span(int argc, char **argv);
COMMAND command_soak(int argc, char **argv);
COMMAND command_census(int argc, char **argv);
COMMAND command_top(int argc, char **argv);
COMMAND command_serve(int argc, char **argv);
COMMAND command_report(int argc, char **argv);
COMMAND command_rules(int argc, char **argv);
COMMAND command_doctor(int argc, char **argv);
