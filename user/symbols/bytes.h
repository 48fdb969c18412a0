/* Reading little-endian data that nobody vouches for. Past the end there is nothing, or zero. */
#pragma once

#include <stdint.h>
#include <string.h>

struct bytes {
	const uint8_t *data;
	size_t size;
};

static inline struct bytes bytes_from(struct bytes bytes, uint64_t offset)
{
	if (!bytes.data || offset >= bytes.size)
		return (struct bytes){};
	return (struct bytes){ bytes.data + offset, bytes.size - offset };
}

static inline uint64_t bytes_number(struct bytes bytes, uint64_t offset, size_t width)
{
	struct bytes rest = bytes_from(bytes, offset);
	uint64_t number = 0;

	if (rest.data && rest.size >= width)
		memcpy(&number, rest.data, width);
	return number;
}

static inline uint8_t bytes_u8(struct bytes bytes, uint64_t offset)
{
	return bytes_number(bytes, offset, sizeof(uint8_t));
}

static inline uint32_t bytes_u32(struct bytes bytes, uint64_t offset)
{
	return bytes_number(bytes, offset, sizeof(uint32_t));
}

static inline uint64_t bytes_u64(struct bytes bytes, uint64_t offset)
{
	return bytes_number(bytes, offset, sizeof(uint64_t));
}

static inline const char *bytes_string(struct bytes bytes, uint64_t offset)
{
	struct bytes rest = bytes_from(bytes, offset);

	return rest.data && memchr(rest.data, 0, rest.size) ? (const char *)rest.data : nullptr;
}
