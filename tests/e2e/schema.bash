# expect_valid [FILE...]: each report, or $REPORT, fits the schema that bursar prints, and has no
# key that the schema lacks.
expect_valid() {
	local file instances=()
	for file in "${@:-$REPORT}"; do
		instances+=(--instance "$file")
	done
	"$BURSAR" report --schema | jq '(.. | objects | select(.type and .properties))
		.additionalProperties = false' >"$BATS_TEST_TMPDIR/schema"
	/usr/bin/python3 -m jsonschema --error-format $'{error.json_path}: {error.message}\n' \
		"${instances[@]}" "$BATS_TEST_TMPDIR/schema"
}
