# awk -v as=schema|roff|markdown -f fields.awk fields.txt
BEGIN {
	simple["count"] = "\"type\": [\"integer\", \"null\"], \"minimum\": 0"
	simple["integer"] = "\"type\": [\"integer\", \"null\"]"
	simple["factor"] = "\"type\": [\"number\", \"null\"], \"minimum\": 1"
	simple["text"] = "\"type\": [\"string\", \"null\"]"
	simple["string"] = "\"type\": \"string\""
	simple["boolean"] = "\"type\": \"boolean\""
	simple["1"] = "\"const\": 1"
	if (as == "schema")
		printf "{\n  \"$schema\": \"https://json-schema.org/draft/2020-12/schema\",\n" \
			"  \"title\": \"bursar report\",\n  \"description\": \"Fields may be " \
			"added within one schema number, so others are allowed.\",\n" \
			"  \"type\": \"object\",\n  \"$ref\": \"#/$defs/report\",\n  \"$defs\": {"
}

function replace(text, from, to) { gsub(from, to, text); return text }
function join(list, item) { return list (list == "" ? "" : ", ") item }
function quoted(text) { return "\"" replace(text, "[\"\\\\]", "\\\\&") "\"" }
function roff(text) { return "\\&" replace(replace(text, "`", ""), "-", "\\-") }
function item_of(type) { return type ~ /^\[/ ? substr(type, 2, length(type) - 2) : "" }

function schema_of(type, item) {
	if (item != "")
		return "\"type\": [\"array\", \"null\"], \"items\": {" schema_of(item, "") \
			(item in simple ? "" : ", \"type\": \"object\"") "}"
	if (type ~ /\|/)
		return "\"enum\": [" replace(replace(quoted(type), "[|]", "\", \""), "\"null\"", "null") "]"
	return type in simple ? simple[type] : "\"$ref\": \"#/$defs/" type "\""
}

function words_for(type, item) {
	if (item != "")
		return "list of " words_for(item, "")
	if (type ~ /\|/)
		return "`" replace(type, "[|]", "`, `") "`"
	if (!(type in simple))
		used[type] = FNR
	return type in simple || as != "markdown" ? type : "[" type "](#" type ")"
}

function end_object() {
	if (as == "schema" && object != "")
		printf "\n      },\n      \"required\": [%s]\n    }", required
	required = separator = ""
}

/^#/ || !NF { next }

/^\[/ {
	end_object()
	comma = object == "" ? "" : ","
	defined[object = item_of($1)] = 1
	sub(/^[^ ]+ */, "")
	if (as == "schema")
		printf "%s\n    \"%s\": {\n      \"type\": [\"object\", \"null\"],\n      \"properties\": {",
			comma, object
	else if (as == "roff")
		print ".SS " object (NF ? "\n" roff($0) : "")
	else
		print "\n### " object "\n\n" (NF ? $0 "\n\n" : "") "| key | type | meaning |\n|---|---|---|"
	next
}

{
	count = split($1, keys, ",")
	names = replace(replace($1, "[!+]", ""), ",", ", ")
	type = $2
	words = words_for(type, item_of(type))
	sub(/^[^ ]+ +[^ ]+ */, "")
	if (as == "roff")
		print ".TP\n.B " names "\n" roff("(" words ") " $0)
	else if (as == "markdown")
		print "| `" replace(names, ", ", "`, `") "` | " words " | " $0 " |"
	for (i = 1; as == "schema" && i <= count; i++) {
		key = quoted(replace(keys[i], "[!+]", ""))
		required = keys[i] ~ /!/ ? join(required, key) : required
		in_runs = keys[i] ~ /\+/ ? join(in_runs, key) : in_runs
		printf "%s\n        %s: {%s, \"description\": %s}", separator, key,
			schema_of(type, item_of(type)), quoted($0)
		separator = ","
	}
}

END {
	end_object()
	if (as == "schema")
		printf "\n  },\n  \"if\": {\"properties\": {\"kind\": {\"enum\": [\"run\", \"attach\"]}}},\n" \
			"  \"then\": {\"required\": [%s]}\n}\n", in_runs
	for (type in used)
		if (!(type in defined)) {
			print FILENAME ":" used[type] ": there is no type " type >"/dev/stderr"
			exit 1
		}
}
