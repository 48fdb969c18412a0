/*
 * A Redis module with two leaks. `LEAK.BUFFER` loses 4,096 bytes from the server's allocator, and
 * `LEAK.STRING` a string that the server makes for it. Debian does not ship the modules' header.
 */
#include <stddef.h>
#include <string.h>

typedef int command_fn(void *context, void **arguments, int count);

static void (*set_attributes)(void *context, const char *name, int version, int api);
static int (*create_command)(void *context, const char *name, command_fn *run, const char *flags,
			     int first_key, int last_key, int step);
static void *(*call)(void *context, const char *command, const char *format, ...);
static void (*free_reply)(void *reply);
static void *(*allocate)(size_t size);
static void *(*create_string)(void *context, const char *text, size_t length);
static int (*reply_with)(void *context, const char *text);

static int churn_and_reply(void *context)
{
	free_reply(call(context, "HSET", "ccc", "session", "user", "someone"));
	free_reply(call(context, "HGETALL", "c", "session"));
	free_reply(call(context, "DEL", "c", "session"));
	return reply_with(context, "OK");
}

static int leak_buffer(void *context, void **, int)
{
	void *buffer = allocate(4096); /* LEAK buffer */

	memset(buffer, 1, 4096);
	return churn_and_reply(context);
}

static int leak_string(void *context, void **, int)
{
	static const char text[2000];

	create_string(nullptr, text, sizeof(text)); /* LEAK string */
	return churn_and_reply(context);
}

/* A context begins with the function that looks the others up. */
int RedisModule_OnLoad(void *context, void **, int)
{
	int (*look_up)(const char *name, void *function) = *(typeof(look_up) *)context;

	if (look_up("RedisModule_SetModuleAttribs", (void *)&set_attributes) ||
	    look_up("RedisModule_CreateCommand", (void *)&create_command) ||
	    look_up("RedisModule_Call", (void *)&call) ||
	    look_up("RedisModule_FreeCallReply", (void *)&free_reply) ||
	    look_up("RedisModule_Alloc", (void *)&allocate) ||
	    look_up("RedisModule_CreateString", (void *)&create_string) ||
	    look_up("RedisModule_ReplyWithSimpleString", (void *)&reply_with))
		return 1;
	set_attributes(context, "leak", 1, 1);
	return create_command(context, "leak.buffer", leak_buffer, "write", 0, 0, 0) ||
	       create_command(context, "leak.string", leak_string, "write", 0, 0, 0);
}
