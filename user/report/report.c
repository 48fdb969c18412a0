#include "report/report.h"

#include <string.h>

#include "judge/known.h"
#include "symbols/stack.h"
#include "report/shortage.h"

#define SENTENCES_MAX 32

struct report *report_new(const char *kind, const char *name, enum report_parts parts)
{
	struct report *report = must(malloc(sizeof(*report)));

	*report = (struct report){ .kind = kind,
				   .name = text_copy(name),
				   .parts = parts,
				   .command_exit = -1,
				   .diagnosis = must(calloc(1, sizeof(struct diagnosis))) };
	report->diagnosis->references = 1;
	return report;
}

void report_add_known(struct report *report, struct known *known)
{
	if (known)
		*vec_push(&report->known) = known_hold(known);
}

void report_finish(struct report *report)
{
	if (report->leaks)
		leaks_finish(report->leaks);
	report->judgement = judge_findings(report->findings | leaks_findings(report->leaks),
					   report->command_exit);
}

void sentences_add(struct sentences *sentences, const char *text)
{
	const char *sentence = text_copy(text);
	bool wanted = sentences->list.count < SENTENCES_MAX;

	vec_foreach(said, &sentences->list)
		wanted &= strcmp(*said, sentence) != 0;
	if (wanted)
		*vec_push(&sentences->list) = sentence;
	else
		text_free(sentence);
}

void sentences_free(struct sentences *sentences)
{
	vec_foreach(sentence, &sentences->list)
		text_free(*sentence);
	vec_free(&sentences->list);
}

void wait_links_free(struct wait_links *links)
{
	vec_foreach(link, links)
		free(link->what);
	vec_free(links);
}

void hang_free(struct hang *hang)
{
	vec_foreach(thread, &hang->threads) {
		stack_put(thread->stack);
		free(thread->waits_on);
	}
	vec_free(&hang->threads);
	vec_foreach(dump, &hang->runtimes)
		runtime_dump_free(dump);
	vec_free(&hang->runtimes);
	wait_links_free(&hang->chain);
}

void starvation_free(struct starvation *starvation)
{
	if (!starvation)
		return;
	vec_foreach(culprit, &starvation->culprits)
		text_free(culprit->cgroup);
	vec_free(&starvation->culprits);
	vec_free(&starvation->histogram);
	text_free(starvation->throttled_by);
	free(starvation);
}

void diagnosis_put(struct diagnosis *diagnosis)
{
	if (!diagnosis || --diagnosis->references)
		return;
	text_free(diagnosis->budget.file.path);
	text_free(diagnosis->budget.scale_reason);
	stack_put(diagnosis->budget.stack);
	vec_free(&diagnosis->budget.holders);
	hang_free(&diagnosis->hang);
	starvation_free(diagnosis->starvation);
	shortages_free(diagnosis->shortages);
	sentences_free(&diagnosis->unmeasured);
	free(diagnosis);
}

void span_record_free(struct span_record *record)
{
	text_free(record->name);
	text_free(record->note);
	leaks_put(record->leaks);
	diagnosis_put(record->diagnosis);
}

void report_free(struct report *report)
{
	if (!report)
		return;
	vec_foreach(process, &report->released)
		text_free(process->text);
	vec_foreach(gate, &report->resident)
		text_free(gate->text);
	vec_foreach(span, &report->spans)
		span_record_free(span);
	vec_foreach(row, &report->processes)
		text_free(row->args);
	vec_foreach(death, &report->deaths)
		stack_put(death->stack);
	vec_free(&report->commands);
	vec_free(&report->deaths);
	vec_free(&report->processes);
	vec_foreach(leftover, &report->leftovers)
		sentences_free(&leftover->holds);
	vec_free(&report->leftovers);
	vec_free(&report->released);
	vec_free(&report->timeline);
	vec_foreach(known, &report->known)
		known_put(*known);
	vec_free(&report->known);
	vec_free(&report->resident);
	vec_free(&report->spans);
	text_free(report->name);
	diagnosis_put(report->diagnosis);
	leaks_put(report->leaks);
	scenarios_free(&report->soak);
	json_decref(report->stacks);
	free(report);
}
