#include "agent/policy.h"

#include <ctype.h>
#include <pwd.h>
#include <string.h>

#include "base/clock.h"
#include "base/error.h"
#include "base/units.h"
#include "config/policy.h"

#define DEFAULT_WARM_UP (60 * SECOND)
#define DEFAULT_EVERY (30 * SECOND)
#define DEFAULT_AGE (60 * SECOND)
#define EVERY_LEAST (100 * MILLISECOND)
#define NAME_LETTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-_."

#define FOR_JOBS (1U << SECTION_DEFAULT | 1U << SECTION_MAXIMUM)
#define FOR_WATCHES (1U << SECTION_WATCH)
#define FOR_ALL (FOR_JOBS | FOR_WATCHES)

static const char *const kind_names[] = { "default", "maximum", "watch" };

static int add_user(struct section *section, const char *value)
{
	const struct passwd *user = isdigit((unsigned char)*value) ? nullptr : getpwnam(value);
	uint64_t uid = user ? user->pw_uid : 0;

	if (!user && parse_count(value, UINT32_MAX - 1, &uid))
		return fail(ENOENT, "there is no user '%s'; give one name or uid a line", value);
	*vec_push(&section->users) = uid;
	return 0;
}

static int add_cgroup(struct section *section, const char *value)
{
	size_t length = strlen(value);

	if (!strncmp(value, "/sys/fs/cgroup", strlen("/sys/fs/cgroup")))
		return fail(EINVAL,
			    "give the path as /proc/PID/cgroup shows it, without the mount");
	*vec_push(&section->cgroups.list) =
		must(strndup(value, length - (length > 1 && value[length - 1] == '/')));
	return 0;
}

static int add_command(struct section *section, const char *value)
{
	*vec_push(&section->commands.list) = must(strdup(value));
	return 0;
}

static int set_on_loss(struct section *section, const char *value)
{
	section->on_loss = !strcasecmp(value, "stop")	    ? LOSS_STOP
			   : !strcasecmp(value, "continue") ? LOSS_CONTINUE
							    : LOSS_UNSAID;
	return section->on_loss ? 0 : fail(EINVAL, "'%s' is neither stop nor continue", value);
}

static int set_warm_up(struct section *section, const char *value)
{
	return parse_duration(value, &section->warm_up_ns);
}

static int set_every(struct section *section, const char *value)
{
	int error = parse_duration(value, &section->every_ns);

	return error ?: section->every_ns < EVERY_LEAST ? fail(EINVAL, "the least is 100ms") : 0;
}

static const struct key {
	const char *name;
	unsigned kinds;
	bool repeats;
	int (*set)(struct section *section, const char *value); /* nullptr for an option of `run` */
} keys[] = {
	{ "user", FOR_ALL, true, add_user },
	{ "cgroup", FOR_ALL, true, add_cgroup },
	{ "command", FOR_ALL, true, add_command },
	{ "cpu", FOR_ALL, false, nullptr },
	{ "blocked", FOR_ALL, false, nullptr },
	{ "stall", FOR_ALL, false, nullptr },
	{ "wall", FOR_ALL, false, nullptr },
	{ "max-fds", FOR_ALL, false, nullptr },
	{ "max-threads", FOR_ALL, false, nullptr },
	{ "max-procs", FOR_ALL, false, nullptr },
	{ "max-rss", FOR_ALL, false, nullptr },
	{ "max-write", FOR_ALL, false, nullptr },
	{ "enforce", FOR_ALL, false, nullptr },
	{ "grace", FOR_ALL, false, nullptr },
	{ "signal", FOR_ALL, false, nullptr },
	{ "if-agent-dies", FOR_JOBS, false, set_on_loss },
	{ "warm-up", FOR_WATCHES, false, set_warm_up },
	{ "every", FOR_WATCHES, false, set_every },
	{ "settle", FOR_WATCHES, false, nullptr },
	{ "leaks", FOR_WATCHES, false, nullptr },
	{ "leaks-in", FOR_WATCHES, true, nullptr },
	{ "ignore", FOR_WATCHES, true, nullptr },
};

static struct section *section_add(struct agent_policy *policy, enum section_kind kind,
				   const char *name)
{
	struct section *section = must(calloc(1, sizeof(*section)));

	section->kind = kind;
	section->name = must(strdup(name));
	section->text = format_string("%s\n", name);
	options_init(&section->options, FOR_SPAN);
	/* A workload chooses its executables, so they must not stretch the operator's budget. */
	section->options.scale = 1;
	if (kind == SECTION_WATCH) {
		section->warm_up_ns = DEFAULT_WARM_UP;
		section->every_ns = DEFAULT_EVERY;
		section->options.settle_ns = DEFAULT_AGE;
		section->options.leaks = LEAK_HELD;
		section->options.report_only = true;
	}
	return *vec_push(&policy->sections) = section;
}

static int check_watch_name(const struct agent_policy *policy, const char *name)
{
	if (!*name || name[strspn(name, NAME_LETTERS)])
		return fail(EINVAL, "a watch needs a name of one word, as in [watch web]");
	vec_foreach(other, &policy->sections)
		if ((*other)->kind == SECTION_WATCH && !strcmp((*other)->name, name))
			return fail(EEXIST, "line %d has a [watch %s] already", (*other)->line,
				    name);
	return 0;
}

static int begin_section(struct agent_policy *policy, const struct policy_entry *entry)
{
	auto_free char *header = must(strdup(entry->section));
	char *rest = nullptr;
	const char *word = strtok_r(header, " \t", &rest) ?: "";
	char *name = rest + strspn(rest, " \t");
	size_t kind = 0;

	for (size_t end = strlen(name); end && isblank((unsigned char)name[end - 1]);)
		name[--end] = '\0';
	while (kind < ARRAY_SIZE(kind_names) && strcasecmp(word, kind_names[kind]) != 0)
		kind++;
	if (kind == ARRAY_SIZE(kind_names))
		return fail(EINVAL, "'%s' must be below [default], [maximum] or [watch NAME]",
			    entry->key);
	if (policy->sections.count == AGENT_POLICY_SECTIONS_MAX)
		return fail(E2BIG, "a policy has at most %d sections", AGENT_POLICY_SECTIONS_MAX);

	int error = kind == SECTION_WATCH ? check_watch_name(policy, name) : 0;

	if (!error)
		section_add(policy, kind, name)->line = entry->section_line;
	return error;
}

static bool says(const struct section *section, const char *key)
{
	auto_free char *start = format_string("\n%s=", key);

	return strstr(section->text, start);
}

static int set_key(struct section *section, const struct policy_entry *entry)
{
	const struct key *key = keys;

	while (key < keys + ARRAY_SIZE(keys) && strcmp(key->name, entry->key) != 0)
		key++;
	if (key == keys + ARRAY_SIZE(keys) || !(key->kinds & 1U << section->kind))
		return fail(EINVAL, "[%s] has no key '%s'", kind_names[section->kind], entry->key);
	if (!key->repeats && says(section, key->name))
		return fail(EINVAL, "%s is set twice", key->name);
	if (!*entry->value)
		return fail(EINVAL, "%s needs a value", key->name);

	auto_free char *before = section->text;

	section->text = format_string("%s%s=%s\n", before, key->name, entry->value);
	if (!key->set)
		return options_set_untrusted(&section->options, FOR_SPAN, key->name, entry->value);

	int error = key->set(section, entry->value);

	return error ? fail(-error, "%s: %s", key->name, failure()) : 0;
}

static int on_entry(void *context, const struct policy_entry *entry)
{
	struct agent_policy *policy = context;
	size_t count = policy->sections.count;
	bool begun = count && policy->sections.items[count - 1]->line == entry->section_line;
	int error = begun ? 0 : begin_section(policy, entry);

	return error ?: set_key(policy->sections.items[policy->sections.count - 1], entry);
}

static int finish_section(struct section *section)
{
	if (section->kind == SECTION_WATCH && !section->users.count &&
	    !section->cgroups.list.count && !section->commands.list.count)
		return fail(EINVAL, "say what to watch, with command, cgroup or user");
	if (section->kind == SECTION_WATCH && options_keep_held_kinds(&section->options))
		return -EINVAL;
	return options_finish(&section->options, FOR_SPAN);
}

int agent_policy_read(struct agent_policy *policy, const char *path)
{
	*policy = (struct agent_policy){};

	int result = policy_read(path, on_entry, policy);

	/* More likely caught while it is being written than meant to lift every budget. */
	if (!result)
		result = fail(EINVAL, "the policy file %s sets nothing", path);
	vec_foreach(section, &policy->sections)
		if (result > 0 && finish_section(*section))
			result = fail(EINVAL, "%s:%d: %s", path, (*section)->line, failure());
	if (result < 0)
		agent_policy_free(policy);
	return result < 0 ? result : 0;
}

static void strings_free(struct strings *strings)
{
	vec_foreach(text, &strings->list)
		free(*text);
	vec_free(&strings->list);
}

void section_free(struct section *section)
{
	if (!section)
		return;
	free(section->name);
	free(section->text);
	vec_free(&section->users);
	strings_free(&section->cgroups);
	strings_free(&section->commands);
	options_free(&section->options);
	free(section);
}

void agent_policy_free(struct agent_policy *policy)
{
	vec_foreach(section, &policy->sections)
		section_free(*section);
	vec_free(&policy->sections);
}

void agent_policy_watch_neighbours(struct agent_policy *policy)
{
	add_cgroup(section_add(policy, SECTION_WATCH, "neighbours"), "*");
}

bool agent_policy_has_watch(const struct agent_policy *policy)
{
	vec_foreach(section, &policy->sections)
		if ((*section)->kind == SECTION_WATCH)
			return true;
	return false;
}

static bool any_matches(const struct strings *patterns, const struct facts *facts,
			bool (*matches)(const struct facts *facts, const char *pattern))
{
	vec_foreach(pattern, &patterns->list)
		if (matches(facts, *pattern))
			return true;
	return !patterns->list.count;
}

bool section_applies(const struct section *section, const struct facts *facts)
{
	bool user = !section->users.count;

	vec_foreach(uid, &section->users)
		user |= *uid == facts->uid;
	return user && any_matches(&section->commands, facts, facts_run_command) &&
	       any_matches(&section->cgroups, facts, facts_in_cgroup);
}

/* Where sections differ the strictest holds, so that matching one more never loosens anything. */
static void merge_kill_settings(struct options *ours, const struct options *theirs, bool first)
{
	ours->report_only = (first || ours->report_only) && theirs->report_only;
	if (first || theirs->grace_ns < ours->grace_ns) {
		ours->grace_ns = theirs->grace_ns;
		ours->signal = theirs->signal;
	}
}

static bool is_stricter(uint64_t limit, uint64_t than)
{
	return limit && (!than || limit < than);
}

/* Budgets that are only being tried out give way to those that are enforced. */
static bool any_enforces(const struct agent_policy *policy, const struct facts *facts)
{
	vec_foreach(at, &policy->sections)
		if ((*at)->kind != SECTION_WATCH && !(*at)->options.report_only &&
		    options_have_budget(&(*at)->options) && section_applies(*at, facts))
			return true;
	return false;
}

struct terms agent_policy_terms(const struct agent_policy *policy, const struct facts *facts,
				const struct options *wanted)
{
	uint64_t defaults[BUDGET_COUNT] = {};
	bool enforced = any_enforces(policy, facts), first = true;
	enum on_loss on_loss = LOSS_UNSAID;
	struct terms terms = {};
	uint64_t *limits = terms.options.limit;

	options_init(&terms.options, FOR_SPAN);
	terms.options.scale = 1;
	vec_foreach(at, &policy->sections) {
		const struct section *section = *at;
		const struct options *options = &section->options;

		if (section->kind == SECTION_WATCH || !section_applies(section, facts))
			continue;
		on_loss = section->on_loss > on_loss ? section->on_loss : on_loss;
		if (!options_have_budget(options) || (enforced && options->report_only))
			continue;
		merge_kill_settings(&terms.options, options, first);
		first = false;
		for (int budget = 0; budget < BUDGET_COUNT; budget++)
			if (section->kind == SECTION_DEFAULT)
				defaults[budget] = options->limit[budget] ?: defaults[budget];
			else if (is_stricter(options->limit[budget], limits[budget]))
				limits[budget] = options->limit[budget];
	}
	for (int budget = 0; budget < BUDGET_COUNT; budget++) {
		if (wanted->limit[budget] && is_stricter(limits[budget], wanted->limit[budget]))
			terms.lowered |= 1U << budget;
		if (!wanted->limit[budget] && is_stricter(defaults[budget], limits[budget]))
			limits[budget] = defaults[budget];
	}
	terms.continue_on_loss = on_loss == LOSS_CONTINUE;
	return terms;
}
