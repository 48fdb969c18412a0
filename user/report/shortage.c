#include "report/shortage.h"

#include "report/json.h"

/* clang-format off */
static json_t *limit_json(const struct memory_scene *scene)
{
	return !scene->known ? json_null() : json_pack("{ss? ss? sI so so}",
		"cgroup", scene->cgroup, "setting", scene->setting, "bytes", scene->limit_bytes,
		"resident_bytes", number_if(scene->resident_bytes, scene->resident_bytes),
		"holders", ARRAY_OF(it, &scene->holders, named(&it->name, json_pack("{ss? sI sb}",
			"cgroup", it->cgroup, "rss_bytes", it->rss_bytes, "outside", it->outside))));
}

static json_t *memory_json(const struct shortages *shortages)
{
	return !shortages->memory_ns ? json_null() : json_pack("{sI sI sI sI so}",
		"ns", shortages->memory_ns, "reclaim_ns", shortages->reclaim_ns,
		"swap_in_ns", shortages->swap_in_ns, "reread_ns", shortages->reread_ns,
		"limit", limit_json(&shortages->memory));
}

static json_t *disk_json(const struct disk_wait *wait)
{
	static const char *const causes[DISK_CAUSE_COUNT] = {
		[DISK_QUOTA] = "quota", [DISK_NEIGHBOUR] = "neighbour", [DISK_UNNAMED] = "unnamed",
		[DISK_SYNCS] = "syncs", [DISK_WRITES] = "writes", [DISK_OWN] = "own",
	};

	return !wait->cause ? json_null() : json_pack("{sI ss ss? sI sI ss? ss? so}",
		"ns", wait->ns, "cause", causes[wait->cause], "device", wait->device,
		"waits", wait->sleeps, "own_bytes", wait->own_bytes,
		"quota", wait->quota, "setting", wait->setting,
		"neighbours", ARRAY_OF(it, &wait->neighbours, named(&it->name,
			json_pack("{ss? sI sI si}", "cgroup", it->cgroup, "bytes", it->bytes,
				"requests", it->requests, "percent", it->percent))));
}

void shortages_put_json(json_t *json, const struct shortages *shortages)
{
	static const struct shortages none;

	shortages = shortages ?: &none;
	json_put(json, "memory_shortage", memory_json(shortages));
	json_put(json, "disk_wait", disk_json(&shortages->disk));
	json_put(json, "oom_kills", ARRAY_OF(it, &shortages->oom_kills,
		named(&it->victim.name, json_pack("{sI sI ss? so}",
			"at_ns", it->at_ns, "rss_bytes", it->victim.rss_bytes, "span", it->span,
			"limit", limit_json(&it->scene)))));
}
/* clang-format on */

void memory_scene_free(struct memory_scene *scene)
{
	vec_foreach(holder, &scene->holders)
		text_free(holder->cgroup);
	vec_free(&scene->holders);
	text_free(scene->cgroup);
	*scene = (struct memory_scene){};
}

void disk_wait_free(struct disk_wait *wait)
{
	vec_foreach(neighbour, &wait->neighbours)
		text_free(neighbour->cgroup);
	vec_free(&wait->neighbours);
	text_free(wait->device);
	text_free(wait->quota);
	*wait = (struct disk_wait){};
}

void shortages_free(struct shortages *shortages)
{
	if (!shortages)
		return;
	vec_foreach(kill, &shortages->oom_kills) {
		memory_scene_free(&kill->scene);
		text_free(kill->span);
	}
	vec_free(&shortages->oom_kills);
	memory_scene_free(&shortages->memory);
	disk_wait_free(&shortages->disk);
	free(shortages);
}
