/* Each returns the exit status, or a negative errno with failure() set. argv[0] is its name. */
#pragma once

int command_run(int argc, char **argv);
int command_attach(int argc, char **argv);
int command_baseline(int argc, char **argv);
int command_check(int argc, char **argv);
int command_span(int argc, char **argv);
int command_soak(int argc, char **argv);
int command_census(int argc, char **argv);
int command_compare(int argc, char **argv);
int command_suggest(int argc, char **argv);
int command_top(int argc, char **argv);
int command_serve(int argc, char **argv);
int command_report(int argc, char **argv);
int command_known(int argc, char **argv);
int command_rules(int argc, char **argv);
int command_adapter(int argc, char **argv);
int command_doctor(int argc, char **argv);
/* Not for users: what `run --sudo` has sudo run. */
int command_sudo_helper(int argc, char **argv);
